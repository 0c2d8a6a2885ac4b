"""Cost tables and their formulas."""
