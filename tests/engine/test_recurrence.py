"""The compiled loops against NumPy, SciPy and finite differences."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, Parameters
from sysid_workbench.estimation.objective import Objective


@dataclass(frozen=True)
class Sines:
    kind: ClassVar[str] = "local_model"
    name: ClassVar[str] = "sines"

    def features(self, phi):
        return np.c_[np.ones(len(phi)), phi, np.sin(phi)]


@dataclass(frozen=True)
class Cauchy:
    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "cauchy"
    refine: ClassVar[bool] = True

    def parameters(self, partition):
        return partition.centres

    def weights(self, xi, partition, p):
        bells = 1 / (1 + ((xi[:, None] - p.reshape(-1, xi.shape[1])) ** 2).sum(axis=2))
        return bells / bells.sum(axis=1, keepdims=True)


BRIEF = wb.trainer("lm", iterations=2)
CUBIC = wb.plugin("local_model", "polynomial", degree=3)
RECIPES = {
    "noe": wb.MultiModel(),
    "fuzzier": wb.MultiModel(validity=wb.plugin("validity", "membership", fuzziness=2.5)),
    "narx": wb.MultiModel(structure="narx"),
    "narmax": wb.MultiModel(structure="narmax", ne=2),
    "parallel": wb.MultiModel(structure="parallel", nk=[0, 2]),
    "gaussian": wb.MultiModel(validity=wb.plugin("validity", "gaussian", refine=True)),
    "softmax": wb.MultiModel(validity="softmax"),
    "cubic": wb.MultiModel(n_models=1, na=1, nb=1, local_model=CUBIC),
    "simple": wb.MultiModel(structure="parallel", validity="simple", na=1, nb=1),
    "reinforced": wb.MultiModel(structure="narx", validity="reinforced", na=1, nb=1),
    "numpy plugins": wb.MultiModel(local_model=Sines(), validity=Cauchy(), n_models=2, na=1, nb=1),
    "elman 1": wb.NeuralModel(layers=(3,), restarts=1),
    "elman 2": wb.NeuralModel(layers=(3, 2), activation="sigmoid", restarts=1),
    "elman 3": wb.NeuralModel(layers=(2, 3, 2), output="sigmoid", bias=False, restarts=1),
    "perceptron": wb.NeuralModel(structure="narmax", layers=(3, 2), restarts=1),
}


@pytest.fixture(scope="module", params=RECIPES)
def model(request, coupled):
    return replace(RECIPES[request.param], trainer=BRIEF).fit(coupled(200))


def plain_run(system, u, y, first):
    """The meaning of a system, from its blocks' NumPy forms and a table of each signal's past."""
    past = {
        "u": u,
        "y": y.copy(),
        "e": np.zeros_like(y),
        "x": np.zeros((len(u), len(system.states))),
    }
    for i, state in enumerate(system.states):
        past["x"][:first, i] = y[:first, state.channel] if state.kind == "estimate" else 0.0
    out = np.full_like(y, np.nan)
    for k in range(first, len(u)):
        signals = np.array([past[t.source][k - t.lag, t.channel] for t in system.taps])
        for node in system.nodes:
            result = node.block.evaluate(signals[None, list(node.inputs)], system.values(node))
            signals = np.r_[signals, result[0]]
        out[k] = signals[list(system.outputs)]
        past["y"][k] = np.where(np.isnan(y[k]), out[k], y[k])
        past["e"][k] = past["y"][k] - out[k]
        for i, state in enumerate(system.states):
            value = signals[state.signal]
            past["x"][k, i] = (
                past["y"][k, state.channel] - value if state.kind == "residual" else value
            )
    return out[first:]


def test_kernels_equal_a_plain_loop(model, coupled):
    record = model.channels.record([coupled(60, seed=1)])
    record.y[30:40, 0] = record.y[50:] = np.nan
    simulator = Simulator(model.system)
    simulator.start(record.u, record.y, 5)
    expected = plain_run(model.system, record.u, record.y, 5)
    np.testing.assert_allclose(simulator.run(record.u[5:], record.y[5:]), expected, atol=1e-11)


@pytest.mark.parametrize("measured", [False, True])
def test_derivatives_equal_finite_differences(model, coupled, measured):
    record = model.channels.record([coupled(25, seed=1), coupled(15, seed=2)])
    record.y[12, 1] = np.nan
    weight = np.linspace(0.5, 1.5, len(record))
    objective = Objective(model.system, record, measured=measured, weight=weight)
    objective.simulator._chunk = 7  # Derivatives must carry over from one chunk to the next.
    rng = np.random.default_rng(0)
    theta = objective.start + 0.002 * rng.standard_normal(len(objective.start))
    directions = rng.standard_normal((6, len(theta)))
    slopes = [
        (objective.cost(theta + 1e-7 * d) - objective.cost(theta - 1e-7 * d)) / 2e-7
        for d in directions
    ]
    cost, gradient = objective.gradient(theta)
    _, slope, same_cost = objective.normal(theta)
    np.testing.assert_allclose(directions @ gradient, slopes, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(-2 * slope, gradient, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose([cost, same_cost], objective.cost(theta))


def linear_system(coefficients):
    circuit = Circuit(1)
    taps = [Lagged("y", 0, 1), Lagged("y", 0, 2), Lagged("u", 0, 1), Lagged("u", 0, 2)]
    return circuit.finish(circuit.add(Dense(1), taps, "all", Parameters(np.array(coefficients))))


def test_a_long_linear_run_equals_lfilter():
    u = np.random.default_rng(0).standard_normal((150_000, 1))
    y = Simulator(linear_system([1.5, -0.7, 1.0, 0.5])).run(u)
    np.testing.assert_allclose(y, lfilter([0, 1, 0.5], [1, -1.5, 0.7], u, axis=0), atol=1e-12)


def test_no_structure_can_read_the_output_it_predicts():
    circuit = Circuit(1)
    outputs = circuit.add(Dense(1), [Lagged("y", 0, 0)], "all", Parameters(np.ones(1)))
    with pytest.raises(wb.WorkbenchError, match="needs a lag from 1"):
        circuit.finish(outputs)


def test_wrong_wiring_never_reaches_a_kernel():
    system = linear_system([1.0, 0.0, 0.0, 0.0])
    with pytest.raises(wb.WorkbenchError, match="needs 4 parameters"):
        system.with_values({"all": np.ones(3)})
    with pytest.raises(wb.WorkbenchError, match="must come from a block"):
        replace(system, outputs=(99,))
    with pytest.raises(wb.WorkbenchError, match="no signal"):
        replace(system, n_inputs=0)
