"""Every built-in plugin passes, and every check catches a plugin that is broken on purpose."""

import dataclasses
import itertools
from dataclasses import dataclass

import numpy as np
import pytest
import sympy

import sysid_workbench as wb
from sysid_workbench import plugin_api as api
from sysid_workbench.authoring.trial import simulated
from sysid_workbench.registry.kinds import KINDS

QDE = """
    variable u: 0 inf
    variable y: 0 inf
    increasing f: (0, 0)
    increasing g: (0, 0)
    d(y) = f(u) - g(y)
    input u: ramp
    initial y = 0
    hide d(y)
"""
REQUIRED = {"qsim": {"qde": QDE}, "greybox": {"qde": QDE, "restarts": 1}, "neural": {"restarts": 1}}
INSTALLED = [
    (kind, name)
    for kind in KINDS
    for name in wb.plugins(kind)
    if kind not in ("reader", "controller", "panel", "rig")
]
COUNTER = itertools.count()


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name"), INSTALLED)
def test_every_installed_plugin_passes(kind, name):
    plugin = wb.plugin(kind, name, **REQUIRED.get(name, {}))
    passed = set(wb.check_plugin(plugin).passed)
    assert {"fit", "repeatable", "no look-ahead", "save and load"} <= passed
    assert ("kernel" in passed) == hasattr(plugin, "kernel")
    assert ("symbolic form" in passed) == hasattr(plugin, "symbolic")


def test_a_local_model_is_checked_after_it_has_selected_its_terms():
    plugin = wb.plugin("local_model", "polynomial", degree=3, select_terms=4)
    assert "symbolic form" in wb.check_plugin(plugin).passed


def make(kind, frozen=True, **members):
    return dataclass(frozen=frozen)(type("Mine", (), {"kind": kind, "name": "mine"} | members))


def affine(phi):
    return np.c_[np.ones(len(phi)), phi]


def local(features=affine, **members):
    return make("local_model", features=lambda self, phi: features(phi), **members)


def with_kernel(*functions):
    return local(kernel=lambda self, n: api.Kernel(*functions))


def normalised(bells):
    return bells / bells.sum(axis=1, keepdims=True)


def distances(xi, partition):
    return ((xi[:, None] - partition.centres) ** 2).sum(axis=2)


def validity(weights, **members):
    return make("validity", weights=lambda self, xi, partition: weights(xi, partition), **members)


def clusterer(partition):
    return make("clusterer", partition=lambda self, p, n, rng: partition(p.features, n, rng))


def estimator(estimate):
    return make("order_estimator", estimate=lambda self, record, rows, lags: estimate(record))


def structure(outputs):
    def build(self, task):
        circuit = task.circuit()
        return circuit.finish(outputs(task, circuit))

    return make("structure", build=build)


def behind(block):
    """A structure that passes the map's outputs through a block of its own."""
    return structure(lambda task, c: c.add(block, task.map(task.lags.regressors()).connect(c)))


def builder(rules):
    return make("rule_builder", rules=lambda self, problem, rng: rules(problem.regressors[:3]))


def forward(x, p, c, out):
    out[0] = 1.0
    for i in range(len(x)):
        out[i + 1] = x[i]


def overruns(x, p, c, out):
    for i in range(100_000):
        out[i] = 1.0


def accumulates(x, p, c, out):
    out[0] = 1.0
    for i in range(len(x)):
        out[i + 1] += x[i]


def wrong_below_zero(x, p, c, out):
    out[0] = 1.0
    for i in range(len(x)):
        out[i + 1] = abs(x[i])


def overruns_below_zero(x, p, c, out):
    out[0] = 1.0
    for i in range(len(x)):
        out[i + 1 if x[i] >= 0 else 100_000] = x[i]


def scribbles(x, p, c, out):
    out[0] = 1.0
    for i in range(len(x)):
        out[i + 1], x[i] = x[i], 0.0


def allocates(x, p, c, out):
    out[:] = np.concatenate((np.ones(1), x))


def shifted_backward(x, p, c, out, d_out, d_x, d_p):
    for i in range(len(x)):
        d_x[i] += d_out[i]


def assigning_backward(x, p, c, out, d_out, d_x, d_p):
    for i in range(len(x)):
        d_x[i] = d_out[i + 1]


def doubles_in_place(phi):
    phi *= 2
    return affine(phi)


def moves_centres(xi, partition):
    partition.centres[:] += 0.1
    return normalised(1 / (1 + distances(xi, partition)))


def clears_record(record):
    record.y[:] = 0.0
    return wb.OrderCurve(1, (0.0,), "none")


def one_channel_only(self, task):
    circuit = task.circuit()
    return circuit.finish(task.map(task.lags.regressors()).connect(circuit)[:1])


@dataclass(frozen=True)
class Gain:
    """A block that works, but is not `storable`."""

    def sizes(self, n_inputs):
        return n_inputs, 0

    def evaluate(self, x, p):
        return 1.1 * x

    def kernel(self, n_inputs):
        return None


class Smoother(Gain):
    def evaluate(self, x, p):
        return (x + np.roll(x, -1, axis=0)) / 2


@dataclass(frozen=True)
class Forgetful:
    """Keeps what it selected outside its fields."""

    kind, name, power = "local_model", "mine", 1

    def select(self, problem):
        chosen = Forgetful()
        vars(chosen)["power"] = 3
        return chosen

    def features(self, phi):
        return np.c_[affine(phi), np.tanh(phi) ** self.power]


def labelled(x, n, rng):
    return wb.Partition.from_labels(x, rng.integers(n, size=len(x)), n)


def altered(**changes):
    def partition(x, n, rng):
        found = labelled(x, n, rng)
        return dataclasses.replace(found, **{k: f(getattr(found, k)) for k, f in changes.items()})

    return clusterer(partition)


BROKEN = [
    ("declaration", "frozen=True", local(frozen=False)),
    ("declaration", "ClassVar", local(__annotations__={"name": str})),
    ("declaration", "needs a miracle", local(needs={"a miracle"})),
    ("runs", "ZeroDivisionError", clusterer(lambda x, n, rng: 1 / 0)),
    ("runs", r"must return \(samples, terms\)", local(lambda phi: affine(phi).T)),
    ("shapes", "from_labels", clusterer(lambda x, n, rng: rng.integers(n, size=len(x)))),
    ("shapes", "centres must be .*clusters, variables", altered(centres=np.transpose)),
    ("shapes", "Return OrderCurve", estimator(lambda record: 2)),
    ("shapes", "from 1", estimator(lambda record: wb.OrderCurve(0, (1.0, 2.0), "x"))),
    ("shapes", "must return a local model", local(select=lambda self, problem: None)),
    ("shapes", "Return RuleBase", builder(lambda x: (x, x, x[:, 0]))),
    ("shapes", "a row for each rule", builder(lambda x: api.RuleBase(x, x[0], x[:, 0]))),
    ("finite", "guard each", local(lambda phi: affine(np.log(phi)))),
    ("finite", "empty cluster", altered(centres=lambda c: c * np.nan)),
    ("finite", "record.complete", estimator(lambda r: wb.OrderCurve(1, (np.nan,), "x"))),
    ("finite", "largest exponent", validity(lambda *a: normalised(np.exp(-distances(*a))))),
    ("finite", "on a centre", validity(lambda *a: normalised(1 / distances(*a)))),
    ("finite", "residuals are zero", validity(lambda r, _: normalised(1 / r), residual=True)),
    ("repeatable", "rng", clusterer(lambda x, n, _: labelled(x, n, np.random.default_rng()))),
    ("repeatable", "Keep nothing", local(lambda phi: affine(phi + next(COUNTER)))),
    (
        "repeatable",
        "Two fits",
        structure(lambda t, c: t.map([api.Lagged("u", 0, 1 + next(COUNTER) % 2)]).connect(c)),
    ),
    ("inputs unchanged", "on a copy", local(doubles_in_place)),
    ("inputs unchanged", "on a copy", validity(moves_centres)),
    ("inputs unchanged", "on a copy", estimator(clears_record)),
    ("sums to one", "Divide", validity(lambda *a: 1 / (1 + distances(*a)))),
    (
        "sums to one",
        "negative",
        validity(lambda *a: normalised(1 + distances(*a) * 0 - np.eye(3)[0] * 2)),
    ),
    ("sums to one", "memberships sum to 2", altered(memberships=lambda m: 2 * m)),
    ("no look-ahead", "axis 0", local(lambda phi: affine(phi - phi.mean(axis=0)))),
    (
        "no look-ahead",
        "axis 0",
        validity(lambda xi, p: normalised(1 + distances(np.roll(xi, -1, axis=0), p))),
    ),
    ("no look-ahead", "axis 0", behind(Smoother())),
    ("constant term", "column of ones", local(np.tanh)),
    ("kernel", "out of bounds.*out has 5", with_kernel(overruns)),
    ("kernel", "out of bounds", with_kernel(overruns_below_zero)),
    ("kernel", "does not start at zero", with_kernel(accumulates)),
    ("kernel", "same function", with_kernel(wrong_below_zero)),
    ("kernel", "may only read", with_kernel(scribbles)),
    ("kernel", "create no array", with_kernel(allocates)),
    ("kernel", r"function of \(x, p, c, out\)", with_kernel(lambda x, out: None)),
    ("kernel", r"must return Kernel\(", local(kernel=lambda self, n: forward)),
    ("derivatives", r"d_x\[0\].*finite differences", with_kernel(forward, shifted_backward)),
    ("derivatives", r"write \+=", with_kernel(forward, assigning_backward)),
    ("symbolic form", "same order", local(symbolic=lambda self, phi: [*phi, sympy.S.One])),
    ("fit", "circuit.finish", make("structure", build=lambda self, task: None)),
    ("fit", "lag from 1", structure(lambda t, c: t.map([api.Lagged("y", 0, 0)]).connect(c))),
    ("fit", "not positive", builder(lambda x: api.RuleBase(x, 0 * x, x[:, 0]))),
    ("save and load", "fields", Forgetful),
    ("save and load", "Gain cannot be saved", behind(Gain())),
    ("several channels", "no signal.*channel=1", make("structure", build=one_channel_only)),
]


@pytest.mark.parametrize(
    ("check", "advice", "cls"), BROKEN, ids=[f"{c}: {a}" for c, a, _ in BROKEN]
)
def test_a_broken_plugin_is_told_what_to_fix(check, advice, cls):
    with pytest.raises(wb.PluginError, match=f'"mine" fails the check "{check}".*{advice}'):
        wb.check_plugin(cls)
    assert "mine" not in wb.plugins(cls.kind)


def test_a_prediction_that_reads_its_own_sample_is_caught(monkeypatch):
    """No structure can be wired like this, so the leak is put into the model."""
    predict = wb.Model.predict
    monkeypatch.setattr(
        wb.Model, "predict", lambda model, data: (predict(model, data) + data.y) / 2
    )
    with pytest.raises(wb.PluginError, match=r'"no look-ahead".*Read only the past'):
        wb.check_plugin(wb.plugin("structure", "narx"))


def test_checking_leaves_a_registered_plugin_of_the_same_name_in_place():
    built_in = wb.plugins("local_model")["linear"]
    wb.check_plugin(local(name="linear"))
    assert wb.plugins("local_model")["linear"] is built_in


def test_a_plugin_may_refuse_the_simulated_data_and_be_checked_on_its_own():
    qde = QDE.replace("u:", "pump:").replace("(u)", "(pump)")
    plugin = wb.plugin("rule_builder", "qsim", qde=qde)
    with pytest.raises(wb.WorkbenchError, match='"u"'):
        wb.check_plugin(plugin)
    assert "fit" in wb.check_plugin(plugin, simulated(1).replace(inputs=["pump"])).passed


@pytest.mark.parametrize(
    ("given", "message"),
    [("fcm", "plugin itself"), (affine, "must be a class"), (int, "dataclass")],
)
def test_what_is_no_plugin_is_refused(given, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.check_plugin(given)


class Fragile(Gain):
    def evaluate(self, x, p):
        raise OverflowError("too much")


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (with_kernel(overruns), '"mine" failed. IndexError: overruns goes out of bounds'),
        (with_kernel(accumulates), '"mine" failed.*the NumPy form'),
        (with_kernel(forward, allocates), '"mine" failed.*d_out, d_x, d_p'),
        (local(select=lambda self, problem: None), '"mine" failed.*must return a local model'),
        (local(needs=api.LOCAL_MODELS), "needs must be a set"),
        (validity(lambda r, _: 1 / (1 + r), residual=True), '"mine" must sum to one'),
        (altered(memberships=lambda m: m - 0.5), '"mine" must not be negative'),
        (estimator(lambda r: wb.OrderCurve(2.0, (1.0, 0.0), "x")), '"mine" .* whole number'),
        (make("structure", build=lambda self, task: None), '"mine" must return circuit.finish'),
        (structure(lambda t, c: t.map([api.Lagged("y", 0, 0)]).connect(c)), '"mine" failed'),
        (behind(Fragile()), "Fragile failed. OverflowError: too much"),
    ],
)
def test_a_fit_names_a_faulty_plugin_that_was_never_checked(cls, message):
    with pytest.raises(wb.PluginError, match=message):
        wb.MultiModel(**{"structure": "narx", cls.kind: cls}).fit(simulated(1))


def test_an_order_estimator_cannot_spoil_the_training_data():
    data, harmless = simulated(1), estimator(lambda record: wb.OrderCurve(1, (0.0,), "none"))
    spoilt, sound = (
        wb.MultiModel(order_estimator=cls, order_for="record").fit(data).predict(data)
        for cls in (estimator(clears_record), harmless)
    )
    np.testing.assert_array_equal(spoilt, sound)


@pytest.mark.slow
@pytest.mark.parametrize("name", wb.plugins("controller"))
def test_every_installed_controller_passes(name):
    passed = wb.check_plugin(wb.plugin("controller", name)).passed
    assert {"follows", "missing measurement", "save and load"} <= set(passed)


@pytest.mark.slow
@pytest.mark.parametrize(("gain", "check"), [(0.0, "follows"), (0.2, "missing measurement")])
def test_a_faulty_controller_is_caught(gain, check):
    class Sum:
        def start(self, u, y):
            self.total = u[-1]

        def step(self, y, setpoint, u):
            self.total = self.total + gain * (setpoint - y)
            return self.total

    @dataclass(frozen=True, kw_only=True)
    class Faulty(api.ControllerRecipe):
        name = "faulty"

        def law(self, loop):
            return Sum()

    with pytest.raises(wb.PluginError, match=f'fails the check "{check}"'):
        wb.check_plugin(Faulty)
