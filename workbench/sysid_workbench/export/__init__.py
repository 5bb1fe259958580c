"""A model elsewhere: as SymPy, as C, and in python-control."""
