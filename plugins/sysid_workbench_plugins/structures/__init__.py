"""Built-in structures."""
