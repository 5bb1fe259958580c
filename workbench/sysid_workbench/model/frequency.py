"""Frequency responses: of a record, and of a model at an operating point."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.frequency import FrequencyResponse, measure
from sysid_workbench.analysis.periods import MIN_PERIOD
from sysid_workbench.analysis.responses import place_of
from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model import intervals
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.preparation import Data, prepare

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel

DIRECTIONS = 24
"""Past this many parameters, a band comes from so many random changes of them."""


def frequency_response(data: Data, period: int | None = None) -> FrequencyResponse:
    """Returns the response of each output of the `data` to each input, with coherence and bands.

    The data are a Dataset or a list of them. If the inputs repeat, the periods are averaged, and
    noise is told from nonlinear distortion. Give the `period` in samples if noise on the inputs
    hides it.
    """
    if period is not None and not (isinstance(period, Integral) and period >= MIN_PERIOD):
        raise WorkbenchError(
            f"period must be a whole number of samples from {MIN_PERIOD} up, not {period!r}."
        )
    prepared = prepare(data)
    u = prepared.channels.u
    if not u.names:
        raise WorkbenchError("These data have no input, and so no frequency response.")
    for name in np.array(u.names)[u.low == u.high]:
        raise WorkbenchError(
            f'The input "{name}" is constant, so it shows no response. Leave it out.'
        )
    biased = (
        "These data were logged under feedback. Where the coherence is low, the response leans "
        "towards the inverse of the controller's."
    )
    with one_thread():
        return measure(
            prepared.experiments, period, [biased] if prepared.feedback.controlled else []
        )


def response(
    view: Dynamics, frequency: ArrayLike, u: ArrayLike | None, near: Array | None = None
) -> Any:
    """Shape (frequencies, outputs, inputs). With a state `near` the equilibrium, one step of
    Newton's method from there stands in for the search."""
    place_of(view.channels.u.names)
    step, inputs = view.sample_time or 1.0, view.operating_input(u)
    cycles = _checked(frequency, 0.5 / step) * step
    if near is None:
        x = intervals.gain_state(view, inputs)
    else:
        a = view.jacobians(near, inputs)[0]
        x = near + np.linalg.lstsq(np.eye(len(a)) - a, view.advance(near, inputs) - near, 1e-9)[0]
    matrices, _ = realisation.wired(*realisation.scaled(view, x, inputs))
    found = realisation.frequency_response(matrices, cycles)
    return found * view.channels.y.std[:, None] / view.channels.u.std


def log_deviations(
    model: "DynamicModel", frequency: Array, u: ArrayLike | None
) -> tuple[Array, Array] | None:
    """Those of the response's log magnitude and of its phase; None for a model that keeps none."""
    single = model.best_single
    if not single.uncertainty:
        return None
    view = single.dynamics()
    inputs = view.operating_input(model.typical_point.u if u is None else u)
    x = intervals.gain_state(view, inputs)
    centre, changes = response(view, frequency, inputs, x) + 1e-300, []
    for direction in single.uncertainty.directions(DIRECTIONS):
        moved = view.with_parameters(intervals.shifted(view, 1e-4 * direction))
        changes.append((response(moved, frequency, inputs, x) / centre - 1) / 1e-4)
    variance = np.sum([np.real(changes) ** 2, np.imag(changes) ** 2], axis=1)
    if single is not model:
        whole = response(model.dynamics(), frequency, inputs) + 1e-300
        ratios = np.log(
            [response(m.dynamics(), frequency, inputs) / whole + 1e-300 for m in model.singles]
        )
        variance += [intervals.scatter(part, np.zeros(1)) for part in (ratios.real, ratios.imag)]
    return np.sqrt(variance[0]), np.sqrt(variance[1])


def _checked(frequency: ArrayLike, highest: float) -> Array:
    try:
        values = np.atleast_1d(np.asarray(frequency, dtype=float))
        if values.ndim == 1 and (np.abs(values) <= highest * 1.02).all():
            return values
    except (TypeError, ValueError):
        pass
    raise WorkbenchError(
        f"frequency must be numbers up to {highest:g}, half the sampling rate. They count cycles "
        "per unit of time, and not radians."
    )
