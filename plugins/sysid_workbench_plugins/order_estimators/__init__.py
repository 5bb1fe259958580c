"""Built-in order estimators."""
