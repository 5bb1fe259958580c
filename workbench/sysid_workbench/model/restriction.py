"""Letting `update` move only some of a model's named values and curves."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.intervals import physical

if TYPE_CHECKING:
    from sysid_workbench.model.model import Model


def as_names(given: Any, what: str) -> tuple[str, ...]:
    """Returns the names `given` for `what`: in a list, or in one text with commas between them."""
    if given is None or isinstance(given, str):
        given = (given or "").replace(",", " ").split()
    if not isinstance(given, list | tuple | set):
        raise WorkbenchError(
            f'{what} must be a name or a list of names, as in ["k"], not {given!r}.'
        )
    return tuple(sorted(set(map(str, given))))


def restricted(model: "Model", names: Sequence[str]) -> "Model":
    """Returns the `model`, whose updates move only what has these `names`."""
    return replace(
        model, rls=model.rls and replace(model.rls, fixed=fixed_parameters(model, names))
    )


def fixed_parameters(model: "Model", names: Sequence[str]) -> tuple[int, ...]:
    """Returns the places of the parameters that stand still if only these `names` may move."""
    system, values, owners = model.system, model.values(), dict[str, set[int]]()
    theta = np.concatenate([system.parameters[name].values for name in system.trainable])
    for row, (_, gradient) in physical(model, theta).items():
        owner = row if row in values else row.partition("(")[0]  # A knot, as in "drain(2.5)".
        owners.setdefault(owner, set()).update(np.flatnonzero(gradient).tolist())
    if not names or set(names) - owners.keys():
        raise WorkbenchError(
            f"update cannot move {_listed(set(names) - owners.keys()) or 'nothing'}. Choose among "
            f"what was fitted: {', '.join(owners)}."
        )
    others = {name: places for name, places in owners.items() if name not in names}
    moving = set[int]().union(*(owners[name] for name in names)).difference(*others.values())
    for name in (name for name in names if not owners[name] & moving):
        tied = _listed(other for other, places in others.items() if places & owners[name])
        raise WorkbenchError(f'"{name}" cannot move unless {tied} may move too.')
    return tuple(i for i in range(len(theta)) if i not in moving)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in sorted(names))
