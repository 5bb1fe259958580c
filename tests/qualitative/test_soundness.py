"""Random differential equations that satisfy a QDE follow one of its behaviours."""

from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from sysid_workbench import qualitative as q
from sysid_workbench.qualitative import examples

WAYS = {-1: "dec", 0: "std", 1: "inc"}
RUNS = [25, pytest.param(400, marks=pytest.mark.slow)]


def magnitude(value, landmarks):
    """Where a number lies among ``landmarks``, a rising dict of names and numbers."""
    for (low, a), (high, b) in pairwise(landmarks.items()):
        if abs(value - a) < 1e-9:
            return low
        if value < b - 1e-9:
            return f"{low}..{high}"
    return high


def thiamine_run(rng):
    """The (Th, ThPP) states of one random plant, points included, and whether F1 > F2."""
    p1, p2 = rng.uniform(1, 3, 2)
    most, peak, rise, fall = np.exp(rng.uniform([-1, -1.2, -2, -2], [1.5, 1.5, 1.5, 2]))
    end = rise + fall

    def dose(t):
        return np.interp(t, [0, rise, end], [0, peak, 0])

    def net(t, y):
        return most * (1 - (1 - min(dose(t), 1)) ** p1) - (1 - (1 - min(y[0], 1)) ** p2)

    def threshold(t, y):
        return y[0] - 1

    def nearly_empty(t, y):
        return y[0] - 1e-3 if t > end else 1.0

    def state(t, y, turning=False):
        way = 1 if t < rise else -1 if rise < t < end else 0
        th = magnitude(dose(t), {"0": 0, "Th*": 1, "inf": np.inf})
        thpp = magnitude(y[0], {"0": 0, "ThPP*": 1, "inf": np.inf})
        return f"{th} {WAYS[way]}", f"{thpp} {WAYS[0 if turning else np.sign(net(t, y))]}"

    nearly_empty.terminal = True
    crossings = [rise / peak, end - fall / peak] if peak > 1 else []
    states, y = [("0 inc", "0 std")], [0.0]
    for start, stop in pairwise(sorted([0, rise, end, end + 200, *crossings])):
        events = [net, threshold, nearly_empty]
        run = solve_ivp(
            net, (start, stop), y, "DOP853", dense_output=True, events=events, rtol=1e-9, atol=1e-12
        )
        turns = [t for t in run.t_events[0] if t > 1e-9]
        for a, b in pairwise([start, *sorted([*turns, *run.t_events[1]]), run.t[-1]]):
            states += [state((a + b) / 2, run.sol((a + b) / 2)), state(b, run.sol(b), b in turns)]
        y = run.y[:, -1]
    # The last point only marks where the integration stopped. The limit takes its place.
    return (*states[:-1], ("0 std", "0 std")), most > 1


@pytest.mark.parametrize("runs", RUNS)
def test_thiamine(runs):
    def predicted(hypothesis, **changes):
        scenario = replace(examples.thiamine(hypothesis=hypothesis), **changes)
        behaviours = scenario.simulate().behaviours
        projections = (q.project(behaviour, ["Th", "ThPP"]) for behaviour in behaviours)
        return {tuple(tuple(map(str, step)) for step in steps) for steps in projections}

    rng = np.random.default_rng(0)
    real = [thiamine_run(rng) for _ in range(runs)]
    seen = {states for states, _ in real}
    assert len(seen) >= 6
    for changes in ({"abstract_chatter": False}, {"hide": ()}):
        assert seen <= predicted(False, **changes)
        assert {states for states, outruns in real if outruns} <= predicted(True, **changes)


def intervals(behaviour, names):
    """What a sampled solution can show: the intervals, in the declared spaces."""
    steps = (
        tuple(f"{state[name].declared} {state[name].direction}" for name in names)
        for state in behaviour
        if not state.is_point
    )
    return tuple(step for step, _ in groupby(steps))


def sampled(rate, start, times, spaces):
    run = solve_ivp(rate, (0, times[-1]), start, t_eval=times, rtol=1e-9, atol=1e-12)
    ways = np.sign(rate(run.t, run.y)).T
    steps = (
        tuple(f"{magnitude(x, s)} {WAYS[w]}" for x, w, s in zip(y, way, spaces, strict=True))
        for y, way in zip(run.y.T, ways, strict=True)
    )
    return tuple(step for step, _ in groupby(steps))


def increasing(rng):
    slope, bend = np.exp(rng.uniform(-1, 1, 2))
    return lambda x: slope * x + bend * np.tanh(x)


def follows(real, predicted):
    """Whether a solution starts as some behaviour does, for as long as both last."""
    return any(real[: len(each)] == each[: len(real)] for each in predicted)


@pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
@pytest.mark.parametrize("runs", RUNS)
def test_damped_nonlinear_spring(runs):
    tree = q.from_text("""
        variable x: -inf L 0 X0 inf
        variable v
        increasing spring: (-inf, -inf) (0, 0) (inf, inf)
        increasing friction: (-inf, -inf) (0, 0) (inf, inf)
        d(x) = v
        d(v) = -spring(x) - friction(v)
        initial x = X0
        initial v = 0
    """).simulate(max_length=13)
    # Only cut paths may stand for a longer solution: one that has come to rest cannot.
    cut = {intervals(b, "xv") for b in tree.behaviours if b.outcome == "truncated"}
    whole = {intervals(b, "xv") for b in tree.behaviours}
    rng, seen = np.random.default_rng(1), set()
    for _ in range(runs):
        spring, friction = increasing(rng), increasing(rng)
        damping, limit = np.exp(rng.uniform([-3, -2], [1, 0]))
        spaces = [
            {"-inf": -np.inf, "L": -limit, "0": 0, "X0": 1, "inf": np.inf},
            {"-inf": -np.inf, "0": 0, "inf": np.inf},
        ]

        def rate(t, y, spring=spring, friction=friction, damping=damping):
            return np.array([y[1], -spring(y[0]) - damping * friction(y[1])])

        real = sampled(rate, [1, 0], np.linspace(0.002, 5, 1500), spaces)
        assert real in whole or follows(real, cut), real
        seen.add(real[:6])
    assert len(seen) >= 3


@pytest.mark.parametrize("runs", RUNS)
def test_predator_and_prey_with_products(runs):
    graph = q.from_text("""
        variable prey: 0 inf
        variable hunters: 0 inf
        variable growth
        variable gain
        constant birth: 0 inf
        constant death: 0 inf
        increasing loss: (0, 0) (inf, inf)
        increasing food: (0, 0) (inf, inf)
        growth = birth - loss(hunters)
        gain = food(prey) - death
        d(prey) = prey*growth
        d(hunters) = hunters*gain
        initial prey = 0..inf
        initial hunters = 0..inf
        initial birth = 0..inf
        initial death = 0..inf
    """).envision()
    # The motion never ends, so each change of a solution is looked up among the graph's paths.
    shown = [(str(state["prey"]), str(state["hunters"])) for state in graph.states]
    changes = {
        (shown[a], shown[c])
        for a, b in graph.edges
        for middle, c in graph.edges
        if middle == b and graph.states[b].is_point
    }
    rng, seen = np.random.default_rng(2), set()
    for _ in range(runs):
        loss, food = increasing(rng), increasing(rng)
        birth, death, *start = np.exp(rng.uniform(-0.7, 0.7, 4))

        def rate(t, y, loss=loss, food=food, birth=birth, death=death):
            return np.array([y[0] * (birth - loss(y[1])), y[1] * (food(y[0]) - death)])

        spaces = [{"0": -1, "inf": np.inf}] * 2  # Populations get tiny, but never reach zero.
        real = sampled(rate, start, np.linspace(0, 10, 800), spaces)
        assert real[0] in {shown[root] for root in graph.roots}
        seen.update(pairwise(real))
    assert len(seen) == 4
    assert seen <= changes
    assert not any((after, before) in changes for before, after in seen)


TANKS = """
    variable pump: 0 inf
    variable a, b, c: 0 MARK inf
    increasing f: (0, 0) (inf, inf)
    increasing g: (0, 0) (inf, inf)
    increasing h: (0, 0) (inf, inf)
    d(a) = pump - f(a)
    d(b) = f(a) - g(b)
    d(c) = g(b) - h(c)
    initial a = 0
    initial b = 0
    initial c = 0
"""


def three_tanks(rng, pump, marks):
    """The intervals that three random tanks show as they fill from empty."""
    f, g, h = (increasing(rng) for _ in range(3))

    def rate(t, y):
        return np.array([pump(t) - f(y[0]), f(y[0]) - g(y[1]), g(y[1]) - h(y[2])])

    spaces = [{"0": -1, **({"MARK": mark} if mark else {}), "inf": np.inf} for mark in marks]
    return sampled(rate, [0, 0, 0], np.linspace(0.05, 6, 600), spaces)


@pytest.mark.slow
def test_a_cascade_under_a_pulse_with_its_chatter_abstracted():
    text = TANKS.replace("a, b, c:", "a, b: 0 inf\nvariable c:") + "input pump: triangle"
    tree = replace(q.from_text(text), new_landmarks=False).simulate(max_states=50_000)
    assert tree.abstracted == ("d(a)", "d(b)", "d(c)") and not tree.behaviours[0].is_abstract
    predicted = {intervals(behaviour, "abc") for behaviour in tree.behaviours}
    rng, seen = np.random.default_rng(3), set()
    for _ in range(100):
        peak, end, mark = np.exp(rng.uniform([-1, 0.1, -3], [0, 1, -1]))
        real = three_tanks(rng, partial(np.interp, xp=[0, peak, end], fp=[0, 1, 0]), [0, 0, mark])
        assert any(each[: len(real)] == real for each in predicted), real
        seen.add(real)
    assert len(seen) >= 3


@pytest.mark.slow
def test_the_abstract_interval_holds_every_change_under_a_free_input():
    *_, wandering = q.from_text(TANKS).simulate().behaviours
    following = {}
    for before, after in wandering[1].changes:
        following.setdefault(before, []).append(after)

    def shown(state):
        return tuple(str(state[name]) for name in "abc")

    changes = {
        (shown(interval), shown(then))
        for interval, points in following.items()
        if not interval.is_point
        for point in points
        for then in following.get(point, ())
    }
    rng, seen = np.random.default_rng(4), set()
    for _ in range(30):
        pump = partial(np.interp, xp=np.arange(7), fp=rng.uniform(0, 1, 7) ** 2)
        real = three_tanks(rng, pump, rng.uniform(0.03, 0.3, 3))
        # Two events between samples would look like one.
        seen |= {(x, y) for x, y in pairwise(real) if sum(map(str.__ne__, x, y)) == 1}
    assert len(seen) > 60
    assert seen <= changes
    assert len({(y, x) for x, y in seen} - changes) > 30
