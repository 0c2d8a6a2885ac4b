"""A run of the training core against a config's files and store."""
