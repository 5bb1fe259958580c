"""The figures of the four papers beside ours, computed through the public API."""
