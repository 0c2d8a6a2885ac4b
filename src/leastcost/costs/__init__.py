"""Cost tables, formulas, decisions, capacity and savings."""
