"""Built-in validities."""
