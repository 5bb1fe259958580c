"""PID control with scheduled gains."""

from sysid_workbench.control.pid.recipe import PID

__all__ = ["PID"]
