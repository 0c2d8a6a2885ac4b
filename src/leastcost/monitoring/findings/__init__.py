"""Sums over a batch's rows, with and without labels, and the findings that they give."""
