"""Watching a plant for change, against its model and a healthy record."""
