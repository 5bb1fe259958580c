"""Scores, residual tests, linearisation and export. `Model` delegates to them."""
