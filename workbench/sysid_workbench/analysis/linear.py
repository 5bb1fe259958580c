"""A model near an operating point, as a SciPy system that also speaks python-control."""

from typing import Any

import numpy as np
from scipy.signal import StateSpace, dlti

from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.tables import as_text, roots_text
from sysid_workbench.analysis.view import StateSpaceView
from sysid_workbench.arrays import Array
from sysid_workbench.export.python_control import linear_system


class Linearisation(StateSpace, dlti):  # type: ignore[misc]
    """A discrete, minimal system in deviations from the inputs `u` and the outputs `y`.

    Attributes
    ----------
    input_names, output_names, states : their names
        A state stands for the model's state of that name, in its units, together with the effect
        of any that were dropped.
    poles, zeros : in the z-plane, largest first; with several channels, the transmission zeros
        Each sample of delay is a pole at the origin.
    gains : shape (outputs, inputs); in steady state, and NaN for an integrator
    """

    poles: Any = None  # SciPy's own properties hold for one output only.
    zeros: Any = None
    gains: Array
    u: Array
    y: Array
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    states: tuple[str, ...]

    def __repr__(self) -> str:
        rows = [["poles", roots_text(self.poles)], ["zeros", roots_text(self.zeros)]]
        for (i, j), gain in np.ndenumerate(self.gains):
            rows.append([f"gain {self.input_names[j]} -> {self.output_names[i]}", f"{gain:.5g}"])
        point = zip(self.input_names + self.output_names, [*self.u, *self.y], strict=True)
        return as_text(f"Linearised at {', '.join(f'{n} = {v:.5g}' for n, v in point)}", rows)

    def to_control(self) -> Any:
        """Returns the same system as a `control.StateSpace`, with these names."""
        return linear_system(self)

    # SciPy joins only systems of exactly one class.
    def __mul__(self, other: Any) -> Any:
        return _plain(self) * _plain(other)

    def __rmul__(self, other: Any) -> Any:
        return other * _plain(self)

    def __add__(self, other: Any) -> Any:
        return _plain(self) + _plain(other)

    def __radd__(self, other: Any) -> Any:
        return other + _plain(self)


def linearize(view: StateSpaceView, state: Array, inputs: Array) -> Linearisation:
    per_x, per_u, per_y = view.state_std[:, None], view.channels.u.std, view.channels.y.std[:, None]
    whole = realisation.scaled(view, state, inputs)
    (a, b, c, d), kept = realisation.minimal(*whole)
    poles = np.append(realisation.poles(*whole), np.zeros(len(a)))[: len(a)]
    zeros, per_x = realisation.zeros(a, b, c, d), per_x[kept]
    matrices = a * per_x / per_x.T, b * per_x / per_u, c * per_y / per_x.T, d * per_y / per_u
    linear = Linearisation(*matrices, dt=view.sample_time or True)
    linear.poles, linear.zeros, linear.gains = poles, zeros, realisation.gains(*matrices)
    linear.u, linear.y = inputs, view.output(state, inputs)
    linear.states = tuple(view.states[i] for i in kept)
    linear.input_names, linear.output_names = view.channels.u.names, view.channels.y.names
    return linear


def _plain(s: Any) -> Any:
    return StateSpace(s.A, s.B, s.C, s.D, dt=s.dt) if isinstance(s, Linearisation) else s
