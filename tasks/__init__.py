"""Thin Prefect tasks: fetch inputs, call the core, store outputs, publish artifacts."""
