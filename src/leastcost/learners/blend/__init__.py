"""The default learner: unlike members, pooled out of fold."""
