"""Matplotlib figures of data, models and qualitative behaviours, made without pyplot."""
