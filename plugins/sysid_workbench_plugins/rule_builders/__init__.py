"""Built-in rule builders."""
