"""Opening whatever a `save` method wrote."""

from typing import Any

from sysid_workbench.atomic import Location
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.saving import read


def load(path: Location) -> Any:
    """Returns the model, committee, controller or monitor that `save` wrote at `path`."""
    # This declares the monitor's classes. It needs numba, so the package does not import it.
    import sysid_workbench.model.monitoring.monitor  # noqa: F401

    content = read(path, "model", "controller", "monitor")
    if not hasattr(getattr(content, "model", content), "predict"):
        raise WorkbenchError(f'"{path}" is damaged: it holds no model.')
    return content
