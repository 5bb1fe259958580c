"""Experiments and closed loops on a plant, real or simulated."""
