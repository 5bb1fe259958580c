"""``sysid-workbench check``: tries each part of an installation that a course needs."""

import platform
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from sysid_workbench import __version__
from sysid_workbench.control.mpc import MPC
from sysid_workbench.control.simulation import closed_loop
from sysid_workbench.data import Dataset, signals
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.model.model import Model
from sysid_workbench.registry.loading import registry

GAIN = 2.0
_EXTENSIONS = {"ipywidgets": "@jupyter-widgets/jupyterlab-manager", "anywidget": "anywidget"}


def add_to(commands: Any) -> None:
    commands.add_parser("check", help="check this installation").set_defaults(run=run)


def run(options: Namespace) -> int:
    print(f"sysid-workbench {__version__}, on {platform.platform()}")
    print(f"Python {platform.python_version()}, at {sys.executable}\n", flush=True)
    trials: dict[str, Callable[[], str]] = {
        "Plugins": _plugins,
        "Fitting": _fitting,
        "Control": _control,
        "Plots": _plots,
        "Panels": _panels,
        "JupyterLab": _jupyterlab,
    }
    failed = []
    for name, trial in trials.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                verdict = trial()
        except Exception as error:  # A broken library may raise anything, and the rest may work.
            failed.append(name)
            verdict = f"FAILED. {type(error).__name__}: {error}"
        print(f"{name:11} {verdict}", flush=True)
    if failed:
        print(f"\nNot ready: {', '.join(failed)}. Install again in a new virtual environment.")
    else:
        print("\nReady.")
    return int(bool(failed))


def _plugins() -> str:
    if failures := registry().failures:
        raise WorkbenchError("; ".join(f"{name}: {why}" for name, why in failures.items()))
    return "ok"


@cache
def _fitted() -> tuple[Dataset, Model]:
    """A record of a first-order plant whose gain is known, and its model."""
    from scipy.signal import lfilter

    u = signals.pulses(200, -1, 1)
    noise = 0.01 * np.random.default_rng(0).standard_normal(len(u))
    data = Dataset(u, GAIN * lfilter([0, 0.2], [1, -0.8], u) + noise, 1.0)
    return data, MultiModel(n_models=1, na=1, nb=1, nk=1).fit(data)


def _fitting() -> str:
    gain = _fitted()[1].local_models()[0].gains.item()
    if not np.isclose(gain, GAIN, rtol=0.02):
        raise WorkbenchError(f"A plant with a gain of {GAIN:g} was fitted with {gain:.3g}.")
    return f"ok, with {_versions('numpy', 'scipy', 'numba')}"


def _control() -> str:
    model = _fitted()[1]
    output = closed_loop(model, MPC().design(model), np.ones(60), u0=0.0).y[-1, 0]
    if not np.isclose(output, 1.0, atol=0.1):
        raise WorkbenchError(f"A loop with a setpoint of 1 ended at {output:.3g}.")
    return f"ok, with {_versions('daqp')}"


def _plots() -> str:
    import_module("sysid_workbench.plots").plot_outputs(*_fitted()).savefig(BytesIO(), format="png")
    return f"ok, with {_versions('matplotlib')}"


def _panels() -> str:
    import_module("sysid_workbench.panels").Workbench(_fitted()[0], autosave=False).close()
    return f"ok, with {_versions('ipywidgets', 'anywidget')}"


def _jupyterlab() -> str:
    if find_spec("jupyterlab") is None:
        return 'absent. "sysid-workbench lab" needs it: python -m pip install jupyterlab'
    import_module("jupyterlab.labapp")
    folders = import_module("jupyter_core.paths").jupyter_path("labextensions")
    for library, extension in _EXTENSIONS.items():
        if not any(Path(folder, extension).is_dir() for folder in folders):
            raise WorkbenchError(f"The extension of {library} is missing, so panels cannot show.")
    return f"ok, with {_versions('jupyterlab', 'ipykernel')}"


def _versions(*libraries: str) -> str:
    return ", ".join(f"{name} {version(name)}" for name in libraries)
