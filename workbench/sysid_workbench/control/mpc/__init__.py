"""Nonlinear model predictive control."""

from sysid_workbench.control.mpc.recipe import MPC

__all__ = ["MPC"]
