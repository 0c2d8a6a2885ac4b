"""Choosing rows: filters that skip what footers rule out, and joins through DuckDB."""
