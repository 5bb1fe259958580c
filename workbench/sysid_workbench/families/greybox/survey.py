"""What the expressions of a grey box come to along a run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.families.greybox.curves import constants_of
from sysid_workbench.families.greybox.domains import restrictions
from sysid_workbench.families.greybox.regions import REGION
from sysid_workbench.families.greybox.starts import EXPERIMENT
from sysid_workbench.families.greybox.trials import Attempt
from sysid_workbench.families.greybox.unknowns import Draft
from sysid_workbench.families.greybox.wiring import Wiring


def surveyed(attempt: Attempt) -> Draft:
    """The draft, knowing the range over which the training run uses each function, and its
    slews."""
    problem, outcome = attempt.wiring.problem, attempt.outcome
    draft = replace(attempt.draft, slews=attempt.draft.slews or _slews(attempt))
    if not problem.calls:
        return draft
    arguments = [call.args[0] for call in problem.calls]
    values = _along(attempt.wiring, outcome.objective, outcome.step.theta, arguments)[1]
    names = np.array([call.func.__name__ for call in problem.calls])
    seen = {name: values[:, names == name] for name in problem.curves}
    visited = {name: (float(v.min()), float(v.max())) for name, v in seen.items()}
    return replace(draft, visited=visited, found=constants_of(outcome.system))


def _slews(attempt: Attempt) -> dict[Any, float]:
    problem, objective = attempt.wiring.problem, attempt.outcome.objective
    jumps = sorted(sympy.Tuple(*problem.rates).atoms(sympy.sign), key=str)
    if not (arguments := [each.args[0] for each in jumps if each.has(*problem.states)]):
        return {}
    rows, values = _along(attempt.wiring, objective, attempt.outcome.step.theta, arguments)
    rates = np.diff(values, axis=0) / objective.record.u[rows[1:], -1:]
    usual = np.sqrt(np.nanmean(rates[np.diff(rows) == 1] ** 2, axis=0))
    return {x: float(f"{rate:.1g}") for x, rate in zip(arguments, usual, strict=True) if rate > 0}


def faults(wiring: Wiring, objective: Objective, theta: Array, text: str) -> Iterator[str]:
    """A sentence for each part of the equations that this run takes well out of its domain."""
    problem = wiring.problem
    known = {*wiring.variables, *problem.constants}
    for each in restrictions(problem.knowledge, text):
        if each.argument.free_symbols <= known:
            region = REGION if REGION in problem.states else 0 * each.argument
            rows, table = _along(wiring, objective, theta, [each.argument, region])
            values = np.where(np.isin(table[:, 1], list(each.regions)), table[:, 0], np.nan)
            # A step may overshoot a little where a tank runs empty.
            slight = np.abs(values) < 0.01 * np.fmax.reduce(np.abs(values))
            if fault := each.fault(np.where(slight & (values < 0), np.nan, values), rows):
                yield fault


def _along(
    wiring: Wiring, objective: Objective, theta: Array, expressions: Sequence[Any]
) -> tuple[Indices, Array]:
    """Rows of the record, and a column for each expression.

    Where a run diverges, its last row is a plain Euler step, which shows where it was heading.
    """
    simulator, record, n = objective.simulator, objective.record, len(wiring.problem.states)
    system, tape = simulator.system, wiring.tape(expressions, wiring.units)
    coefficients = system.nodes[0].block.evaluate(np.empty((1, 0)), theta[: system.n_parameters])
    places = [simulator.place[i] for i in system.spans[1]]
    rows, tables = [], []
    for at, _, _ in objective.runs(theta):
        first = simulator.state[[simulator.place[i] for i in system.nodes[1].inputs[:n]]]
        states = [first[None]]
        for part in simulator.chunks(at.stop - at.start):
            trace = simulator.new_trace(part.stop - part.start)
            simulator.run(record.u[at][part], None, trace, strict=False)
            states.append(trace[:, places])
        u = record.u[at.start - 1 : at.stop]
        table = np.hstack([np.vstack(states), u[:, : len(wiring.problem.inputs)]])
        table = np.hstack([table, np.repeat(coefficients, len(table), axis=0)])
        if wiring.varied:
            table = np.column_stack([table, record.known[EXPERIMENT][at.start - 1 : at.stop]])
        for k in np.flatnonzero(np.isnan(table[1:]).any(axis=1))[:1]:
            rates = wiring.tape(wiring.problem.rates, wiring.units).evaluate(table[k : k + 1])[0]
            table[k + 1, :n] = table[k, :n] + u[k + 1, -1] * rates / wiring.units[:n]
        rows.append(np.arange(at.start - 1, at.stop))
        tables.append(tape.evaluate(table))
    return np.concatenate(rows), np.vstack(tables)
