"""Built-in local models."""
