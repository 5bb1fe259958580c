"""From a file's bytes to a table. Imported on first use, because pandas is slow to load."""
