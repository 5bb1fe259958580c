"""Tapes: machine code and its derivatives against SymPy's own."""

import numpy as np
import pytest
import sympy

import sysid_workbench as wb
from sysid_workbench.engine.algebra import FUNCTIONS
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, Parameters
from sysid_workbench.engine.tape import Tape, Writer

x, y, p = sympy.symbols("x y p", real=True)
EXPRESSIONS = [
    *(getattr(sympy, name)(p * x) * y for name in ("exp", *FUNCTIONS)),
    x**p / y + x**1.5 - y**3 + sympy.sqrt(x) / (p + y) ** 2,
    sympy.Abs(x - y) * sympy.sign(x - p) + sympy.Max(x, y, p) * sympy.Min(x * y, p) + sympy.pi,
]


def simulator(expression):
    writer = Writer(2)
    known = {x: writer.inputs[0], y: writer.inputs[1], p: writer.parameter(0)}
    block, circuit = Formula(writer.finish([writer.write(expression, known.get)])), Circuit(2)
    taps = [Lagged("u", j, 0) for j in (0, 1)]
    return Simulator(circuit.finish(circuit.add(block, taps, "p", Parameters([0.7]))), ["p"]), block


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=str)
def test_values_and_slopes_are_sympys(expression):
    run, block = simulator(expression)
    slopes = [expression.diff(s).replace(sympy.DiracDelta, lambda *_: 0) for s in (x, y, p)]
    (printed,) = block.symbolic([x, y], np.array([p]), lambda _, value: value)
    for u in np.random.default_rng(0).uniform(0.1, 1.2, (5, 2)):
        at = {x: u[0], y: u[1], p: 0.7}
        expected = pytest.approx(float(expression.subs(at)), rel=1e-12)
        assert run.run(u[None])[0, 0] == expected
        assert block.evaluate(u[None], np.array([0.7]))[0, 0] == expected
        assert float(printed.subs(at)) == expected
        found = run.linearise(np.empty(0), u)[1][0]
        np.testing.assert_allclose(found, [float(each.subs(at)) for each in slopes], rtol=1e-10)


@pytest.mark.parametrize("root", [sympy.sqrt(x), x**p])
@pytest.mark.parametrize("level", [0.0, -0.1])
def test_an_empty_tank_has_no_outflow_and_a_finite_slope(root, level):
    run, _ = simulator(p * root + y)
    assert run.run(np.array([[level, 2.0]]))[0, 0] == 2.0
    assert run.linearise(np.empty(0), np.array([level, 2.0]))[1][0].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "row", [[2, 0, 1, 0], [8, 0, 0, 5], [9, 0, 10, 0], [11, 0, 0, 0], [6, 0, 0, 2], [5, -1, 0, 0]]
)
def test_a_damaged_tape_is_refused(row):
    with pytest.raises(wb.WorkbenchError, match="reads what it lacks"):
        Tape(1, np.array([row], dtype=float), (1,))


def product(factor):
    writer = Writer(1)
    return Formula(writer.finish([writer.inputs[0] * factor(writer)]))


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (("gain",), 'the Formula "gain" needs 1 parameter, and was given none'),
        ((), "the Formula needs 1 parameter, and was given none"),
        (("gain", Parameters([1.0, 2.0])), 'the Formula "gain" needs 1 parameter, and was given 2'),
    ],
)
def test_a_formula_without_its_parameters_says_how_to_give_them(arguments, fault):
    block, circuit = product(lambda writer: writer.parameter(0)), Circuit(1)
    with pytest.raises(wb.WorkbenchError, match=rf"{fault}\. .*Parameters\(values\)"):
        circuit.finish(circuit.add(block, [Lagged("u", 0, 1)], *arguments))


def test_a_formula_that_reads_no_parameters_may_have_a_name():
    circuit = Circuit(1)
    system = circuit.finish(circuit.add(product(lambda _: 2.0), [Lagged("u", 0, 1)], "double"))
    assert system.n_parameters == 0 and system.values(system.nodes[0]).size == 0
