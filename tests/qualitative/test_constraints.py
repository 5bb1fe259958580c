"""Constraints against hand-worked cases and against arithmetic."""

from itertools import product

import numpy as np
import pytest

from sysid_workbench import qualitative as q
from sysid_workbench.qualitative.constraints import TESTS, Constraint
from sysid_workbench.qualitative.propagation import Solver
from sysid_workbench.qualitative.spaces import Level, sign


def courses(text, *names):
    return {
        (b.outcome, *(" | ".join(str(state[name]) for state in b) for name in names))
        for b in q.from_text(text).simulate().behaviours
    }


def first_values(text, name):
    graph = q.from_text(f"{text}\nabstract chatter: off").envision(max_states=10_000)
    return {str(graph.states[root][name]) for root in graph.roots}


PRODUCT = """
variable x
variable y
variable z
z = x*y
"""


@pytest.mark.parametrize(
    ("x", "y", "z"),
    [
        ("0..inf inc", "0..inf inc", {"0..inf inc"}),
        ("0..inf inc", "-inf..0 dec", {"-inf..0 dec"}),
        ("-inf..0 inc", "-inf..0 std", {"0..inf dec"}),
        ("0 inc", "-inf..0 inc", {"0 dec"}),
        ("0 inc", "0 dec", {"0 std"}),
        ("0..inf inc", "0..inf dec", {"0..inf inc", "0..inf std", "0..inf dec"}),
    ],
)
def test_mult_follows_the_product_rule(x, y, z):
    assert first_values(f"{PRODUCT}initial x = {x}\ninitial y = {y}", "z") == z


def test_mult_uses_the_landmarks_it_has_learnt():
    # With k fixed, the product returns to its first value exactly when x does.
    text = """
        variable x: 0 X0 inf
        variable z: -inf Z0 0
        constant k: -inf K 0
        z = k*x
        input x: triangle
        initial x = X0
        initial k = K
        initial z = Z0
    """
    (behaviour,) = q.from_text(text).simulate().behaviours
    assert [str(state["x"].magnitude) for state in behaviour if state.is_point] == [
        "X0",
        "x#1",
        "X0",
        "0",
    ]
    assert [str(state["z"].magnitude) for state in behaviour if state.is_point] == [
        "Z0",
        "z#1",
        "Z0",
        "0",
    ]
    assert str(behaviour.space("z")) == "-inf z#1 Z0 0"


def test_mult_at_infinity():
    zero, one, infinite = Level(0, 0, 0), Level(1, 0, 0), Level(2, 0, 1)
    mult = TESTS["MULT"]
    assert [mult((), infinite, one, z) for z in (zero, one, infinite)] == [False, False, True]
    assert [mult((), one, one, z) for z in (zero, one, infinite)] == [False, True, False]
    assert all(mult((), zero, infinite, z) for z in (zero, one, infinite))


@pytest.mark.parametrize("kind", ["ADD", "MULT"])
def test_arithmetic_allows_exactly_what_numbers_do(kind):
    """On a grid that is fine enough, the allowed magnitudes are those that numbers produce."""
    operation = np.add if kind == "ADD" else np.multiply
    grid = [-40, -9, -6, -5, -4, -3, -2.5, -2, -1, -0.1, 0, 0.1, 1, 2, 2.5, 3, 4, 5, 6, 9, 40]
    for p, r in product([-2, 2], [-3, 3]):
        marks = (p, r, operation(p, r))

        def rank(number, mark):
            beyond = sign(abs(number) - abs(mark)) + 1 if number * mark > 0 else 0
            return sign(float(number)) * (1 + beyond)

        marks = tuple(map(float, marks))
        known = (tuple(2 * sign(mark) for mark in marks), (0, 0, 0))
        real = {
            tuple(map(rank, (x, y, float(operation(x, y))), marks)) for x, y in product(grid, grid)
        }
        spaces = [sorted({rank(number, mark) for number in [*grid, mark]}) for mark in marks]
        allowed = {
            ranks
            for ranks in product(*spaces)
            if TESTS[kind](known, *(Level(each, 0, 0) for each in ranks))
        }
        assert real <= allowed
        if kind == "MULT" or p * r > 0:
            assert real == allowed


def test_s_minus_is_flat_then_falls_then_is_flat():
    text = """
        variable heat: 0 WARM HOT inf
        variable grip: 0 LOW HIGH
        saturating fade: (WARM, HIGH) (HOT, LOW)
        grip = fade(heat)
        input heat: ramp
        new landmarks: off
    """
    assert "S-(heat, grip)" in q.from_text(text).qde.constraints
    flat = "HIGH std | HIGH std | HIGH std"
    falling = f"{flat} | LOW..HIGH dec"
    cold, warm = "0 inc | 0..WARM inc", "0 inc | 0..WARM inc | WARM inc | WARM..HOT inc"
    assert courses(text, "heat", "grip") == {
        ("quiescent", f"{cold} | 0..WARM std", flat),
        ("quiescent", f"{cold} | WARM std", flat),
        ("quiescent", f"{warm} | WARM..HOT std", f"{falling} | LOW..HIGH std"),
        ("quiescent", f"{warm} | HOT std", f"{falling} | LOW std"),
        (
            "quiescent",
            f"{warm} | HOT inc | HOT..inf inc | HOT..inf std",
            f"{falling} | LOW std | LOW std | LOW std",
        ),
    }


def test_m_minus_through_corresponding_values():
    text = """
        variable price: 0 CAP
        variable demand: 0 MOST
        decreasing curve: (0, MOST) (CAP, 0)
        demand = curve(price)
        input price: decay
        initial price = CAP
    """
    assert courses(text, "demand") == {("quiescent", "0 inc | 0..MOST inc | MOST std")}


@pytest.mark.parametrize("seed", range(20))
def test_propagation_finds_what_the_full_product_does(seed):
    rng = np.random.default_rng(seed)
    levels = [Level(rank, direction, 0) for rank in (-1, 0, 1) for direction in (-1, 0, 1)]
    candidates = {n: tuple(levels[i] for i in sorted(rng.permutation(9)[:6])) for n in range(4)}
    constraints = []
    for kind, arity in [("ADD", 3), ("MULT", 3), ("D/DT", 2)]:
        scope = tuple(rng.integers(4, size=arity).tolist())
        constraints.append((Constraint(kind, scope), ((0, 0, 0),) if kind == "ADD" else ()))
    expected = [
        row
        for row in product(*candidates.values())
        if all(TESTS[c.kind](known, *(row[n] for n in c.scope)) for c, known in constraints)
    ]
    found = Solver(constraints).solve(candidates)
    assert sorted(tuple(solution.values()) for solution in found) == sorted(expected)
