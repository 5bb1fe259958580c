"""The built-in methods. They use only the public API of the workbench."""
