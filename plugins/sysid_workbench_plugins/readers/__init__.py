"""Readers of the formats that programs and instruments write."""
