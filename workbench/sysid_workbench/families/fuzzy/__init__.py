"""Fuzzy models: Gaussian rules with constant consequents."""

from sysid_workbench.families.fuzzy.recipe import FuzzyModel

__all__ = ["FuzzyModel"]
