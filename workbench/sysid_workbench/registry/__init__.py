"""Plugins: their protocols, their declared settings, and how they are found."""
