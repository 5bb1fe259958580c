"""Scores, residual tests, responses and linearisation. `Model` delegates to them."""
