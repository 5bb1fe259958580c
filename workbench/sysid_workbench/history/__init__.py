"""Models and tunings from a plant's history, in which nobody ran a test."""
