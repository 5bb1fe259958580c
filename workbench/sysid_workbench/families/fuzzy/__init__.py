"""Fuzzy models: Gaussian rules with constant or linear consequents."""

from sysid_workbench.families.fuzzy.recipe import FuzzyModel

__all__ = ["FuzzyModel"]
