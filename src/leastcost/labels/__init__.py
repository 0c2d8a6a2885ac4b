"""Outcomes that come apart from their rows, and when a label is mature."""
