"""Fuzzy models: Gaussian rules with constant consequents."""

from sysid_workbench.models.fuzzy.recipe import FuzzyModel

__all__ = ["FuzzyModel"]
