"""A controller and a plant, run together in simulation."""

from sysid_workbench.control.simulation.result import ClosedLoop
from sysid_workbench.control.simulation.running import closed_loop

__all__ = ["ClosedLoop", "closed_loop"]
