"""Savings, their intervals, and diagnostics."""
