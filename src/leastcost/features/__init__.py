"""From raw columns to the matrix that learners take, with one file for each kind of column."""
