"""The built-in learners, each stored as plain data."""
