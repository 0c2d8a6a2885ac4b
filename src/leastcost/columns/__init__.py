"""What a column's values mean, whichever type holds them: numbers, text, times and keys."""
