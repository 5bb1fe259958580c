"""Each local model on its own: named terms, poles and gains."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.tables import as_text, roots_text
from sysid_workbench.arrays import Array
from sysid_workbench.data.summary import as_html
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.equations import local_terms
from sysid_workbench.export.view import ChannelsView
from sysid_workbench.remedies import Remedy

if TYPE_CHECKING:
    import pandas as pd

_FROZEN = "frozen validities"


@dataclass(frozen=True, eq=False)
class LocalModel:
    """One local model, in the user's units.

    Attributes
    ----------
    centre : its cluster's centre by indexing variable; empty if the validities have none
    terms : for each signal that it computes, the coefficient of each term; the constant is "1"
    poles : in the z-plane, largest first, without those at zero
    gains : steady-state gains, shape (outputs, inputs); NaN for an integrator

    Poles and gains are those of the model with all the weight on this local model, linearised at
    the centre. A channel that has no centre is at the middle of its training range.
    """

    centre: Mapping[str, float]
    terms: Mapping[str, Mapping[str, float]]
    poles: np.ndarray[Any, Any]
    gains: Array

    @property
    def stable(self) -> bool:
        return bool(np.all(np.abs(self.poles) < 1))


class LocalModels(tuple[LocalModel, ...]):
    """The local models in order, which show as one table with a column for each."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return as_text("Local models", self._rows(), self.notes)

    def _repr_html_(self) -> str:
        return as_html("Local models", self._rows(), self.notes)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def to_frame(self) -> "pd.DataFrame":
        """Returns a DataFrame with a row for each coefficient."""
        import pandas as pd

        rows = [
            (i + 1, signal, term, coefficient)
            for i, model in enumerate(self)
            for signal, terms in model.terms.items()
            for term, coefficient in terms.items()
        ]
        return pd.DataFrame(rows, columns=["local model", "output", "term", "coefficient"])

    def _rows(self) -> list[list[str]]:
        columns = [self._cells(model) for model in self]
        labels = dict.fromkeys(label for column in columns for label in column)
        order = sorted(labels, key=lambda label: label[0])
        rows = [[label[1], *(column.get(label, "") for column in columns)] for label in order]
        return [["", *(f"model {i + 1}" for i in range(len(self)))], *rows]

    def _cells(self, model: LocalModel) -> dict[tuple[int, str], str]:
        cells = {(0, f"centre of {name}"): f"{v:.5g}" for name, v in model.centre.items()}
        for signal, terms in model.terms.items():
            cells |= {(1, f"{signal} <- {term}"): f"{v:.15g}" for term, v in terms.items()}
        cells[2, "poles"] = roots_text(model.poles) + ("" if model.stable else " (unstable)")
        for (i, j), gain in np.ndenumerate(model.gains):
            cells[3, f"gain {self.inputs[j]} -> {self.outputs[i]}"] = f"{gain:.5g}"
        return cells


def local_models(system: System, channels: ChannelsView) -> LocalModels:
    n = sum(node.role == "local" for node in system.nodes)
    if not n:
        raise WorkbenchError("This model has no local models.", Remedy("equations"))
    notes = []
    try:
        terms = local_terms(system, channels)
    except WorkbenchError as error:
        terms, notes = [{} for _ in range(n)], [str(error)]
    found = []
    for i in range(n):
        centre = _centre(system, i)
        simulator = Simulator(alone(system, i), [], limit=np.inf)
        poles, gains = _poles_and_gains(simulator, *_point(simulator, channels, centre))
        gains = gains * channels.y.std[:, None] / channels.u.std
        named = {
            channels.text(tap): float(scale.offset[tap.channel] + scale.std[tap.channel] * value)
            for tap, value in centre.items()
            if (scale := {"u": channels.u, "y": channels.y}.get(tap.source))
        }
        found.append(LocalModel(named, terms[i], poles, gains))
    result = LocalModels(found)
    result.inputs, result.outputs, result.notes = channels.u.names, channels.y.names, tuple(notes)
    return result


def alone(system: System, i: int) -> System:
    """Returns the `system` with all the weight on local model `i`, so that it can run free.

    It has the same trainable parameters, but those of the other local models are zero.
    """
    groups = [node.parameters for node in system.nodes if node.role == "local"]
    n = len(groups)
    gates = [
        len(s)
        for node, s in zip(system.nodes, system.spans, strict=True)
        if node.role == "validity"
    ]
    if any(size != n for size in gates) or (n > 1 and not gates):
        raise WorkbenchError(
            "These local models share no one set of validities.", Remedy("equations")
        )
    frozen = {"block": Dense(n, bias=True), "inputs": (), "parameters": _FROZEN}
    nodes = tuple(
        replace(node, **frozen) if node.role == "validity" else node  # type: ignore[arg-type]
        for node in system.nodes
    )
    parameters = {**system.parameters, _FROZEN: Parameters(np.eye(n)[i], trainable=False)}
    for name in set(groups) - {groups[i]}:
        parameters[name] = replace(parameters[name], values=0 * parameters[name].values)
    states = (replace(s, kind="estimate") if s.kind == "residual" else s for s in system.states)
    return replace(system, nodes=nodes, states=tuple(states), parameters=parameters)


def _centre(system: System, i: int) -> dict[Lagged, float]:
    """Cluster i's centre in scaled units, if the validities read the taps of a partition."""
    for node in system.nodes:
        partition = getattr(node.block, "partition", None)
        if node.role == "validity" and partition and max(node.inputs) < len(system.taps):
            taps = [system.taps[signal] for signal in node.inputs]
            return dict(zip(taps, partition.centres[i].tolist(), strict=True))
    return {}


def _point(
    simulator: Simulator, channels: ChannelsView, centre: Mapping[Lagged, float]
) -> tuple[Array, Array]:
    """The state and the inputs at a centre. Lags that it leaves open follow their channel."""
    system = simulator.system
    levels = {
        s: scale.apply(scale.across(0.5)) for s, scale in (("u", channels.u), ("y", channels.y))
    }
    for tap in sorted(centre, key=lambda tap: -tap.lag):
        if tap.source in levels:
            levels[tap.source][tap.channel] = centre[tap]
    u = np.append(levels["u"], ([channels.sample_time or 1.0] if system.timed else []))
    simulator.start(u[None], levels["y"][None], 0)
    pairs = zip(system.delays, simulator.state.tolist(), strict=True)
    return np.array([centre.get(delay, value) for delay, value in pairs]), u


def _poles_and_gains(simulator: Simulator, state: Array, u: Array) -> tuple[Any, Array]:
    """In scaled units, without the states that no output depends on, such as other models'."""
    f, g = simulator.linearise(state, u)
    seen = np.flatnonzero(realisation.connected(f[:, : len(state)], g[:, : len(state)]))
    by_input = len(state) + np.arange(simulator.system.n_inputs)
    a, b = f[np.ix_(seen, seen)], f[np.ix_(seen, by_input)]
    poles = realisation.eigenvalues(a)
    return poles[np.abs(poles) > 1e-8], realisation.gains(a, b, g[:, seen], g[:, by_input])
