"""Grey boxes: qualitative equations fitted as differential equations."""

from sysid_workbench.families.greybox.recipe import GreyBoxModel

__all__ = ["GreyBoxModel"]
