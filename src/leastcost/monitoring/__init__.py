"""Decided batches against the training reference."""
