"""Connections to real plants."""
