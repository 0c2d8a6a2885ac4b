"""Weights, MetaCost, calibration, built-in learners and feature selection."""
