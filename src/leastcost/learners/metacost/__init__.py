"""MetaCost's resampling, with fast paths for some learners."""
