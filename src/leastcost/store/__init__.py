"""Versions, manifests and promotion records."""
