"""Multimodels: local models blended by validities."""

from sysid_workbench.families.multimodel.recipe import MultiModel

__all__ = ["MultiModel"]
