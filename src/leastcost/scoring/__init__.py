"""From a stored model and a batch to an output folder."""
