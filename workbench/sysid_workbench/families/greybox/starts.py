"""What is known of a grey box's states in each experiment, apart from its measurements."""

from collections.abc import Iterator, Sequence

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.families.greybox.knowledge import Problem

Columns = dict[str, Array]
"""By name, a state's value in each row of one experiment; NaN where it is unknown."""
EXPERIMENT = "the experiment"
"""The state that tells the experiments apart, from 0. No variable can have this name."""


def known_states(problem: Problem, experiments: Sequence[Dataset]) -> list[Columns]:
    """Returns what the `problem` says of the states in each of the `experiments`."""
    known = [Columns() for _ in experiments]
    for name, values in problem.knowledge.starts.items():
        if len(values) not in (1, len(experiments)):
            raise WorkbenchError(
                f'initial gives {len(values)} values of "{name}", but the number of experiments '
                f"is {len(experiments)}. Give one value for all, or one for each."
            )
        for i, (columns, experiment) in enumerate(zip(known, experiments, strict=True)):
            columns[name] = np.full(len(experiment), np.nan)
            columns[name][0] = values[i % len(values)]
    for i, experiment in enumerate(experiments if problem.varied else ()):
        known[i][EXPERIMENT] = np.full(len(experiment), float(i))
    return known


def joined(known: Sequence[Columns]) -> Columns:
    """Returns the `known` columns end to end, with a row between them as a record has."""
    return {
        name: np.concatenate([np.append(columns[name], np.nan) for columns in known])[:-1]
        for name in known[0]
    }


def unused_starts(known: Sequence[Columns], objective: Objective) -> Iterator[str]:
    """Yields a note for each experiment whose run cannot begin at the row of its known start."""
    first, begins = 0, {rows.start - 1 for rows in objective.segments}
    for number, columns in enumerate(known, 1):
        if first not in begins:
            for name in (n for n in columns if n != EXPERIMENT and np.isfinite(columns[n][0])):
                yield (
                    f'The known start of "{name}" was not used in experiment {number}, whose '
                    "first row has a gap."
                )
        first += max(map(len, columns.values()), default=0) + 1
