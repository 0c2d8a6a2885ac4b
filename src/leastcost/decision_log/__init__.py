"""What was decided for each row, when, by which version and under which costs, and what is in force."""
