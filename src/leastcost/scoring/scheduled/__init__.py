"""What is new under `score.input`: files that have arrived, or rows appended to a table."""
