"""Tools for plugin authors: conformance checks, and packages to start from."""

from sysid_workbench.authoring.conformance import Conformance, check_plugin
from sysid_workbench.authoring.scaffold import new_plugin

__all__ = ["Conformance", "check_plugin", "new_plugin"]
