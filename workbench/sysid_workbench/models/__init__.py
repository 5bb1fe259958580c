"""Recipes, the fitted model, and saving."""
