"""Cost-sensitive classification."""
