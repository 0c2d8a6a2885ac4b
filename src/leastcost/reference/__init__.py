"""A version's holdout in summary. Training writes it, and scoring and monitoring read it."""
