"""A short script that reproduces a fit. Users' text enters it only as quoted strings."""

import dataclasses
import keyword
from collections.abc import Mapping
from typing import Any

import numpy as np

from sysid_workbench.data import Dataset, examples
from sysid_workbench.data.units import same_unit
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.protocols import Plugin
from sysid_workbench.study.experiment import Experiment, Piece
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.recordings import TEST, TRAIN, Origin, Recording, renaming

WIDTH = 80


def script(fit: Fit, tour: Mapping[str, Any]) -> str:
    """`tour` holds any setpoints for the controllers' trials."""
    lines = ["import sysid_workbench as wb", "", *_data(fit), "", *_model(fit), *_scoring(fit)]
    for controller in fit.controllers.values():
        lines += ["", *_recipe(controller.recipe), "controller = recipe.design(model)"]
        own = {name: tour[name] for name in controller.outputs if name in tour}
        trial = [*_arguments([], {"tour": own} if own else {}), "uncertainty=True"]
        lines += ["print(controller)", "noise = controller.loop.noise  # As in the training data."]
        lines.append(f"print(wb.closed_loop(model, controller, noise=noise, {', '.join(trial)}))")
    return "\n".join([*lines, ""])


def _data(fit: Fit) -> list[str]:
    experiment = fit.experiment
    recordings, first = experiment.recordings, experiment.recordings[0].data
    names = [f"record_{i}" for i in range(1, len(recordings) + 1)] if recordings[1:] else ["data"]
    if [(piece.record, piece.role) for piece in experiment.pieces] == [(0, TRAIN), (1, TEST)]:
        names = [TRAIN, TEST]
    origins = [_origin(each) for each in recordings]
    lines = _variables(fit, names, origins)
    for name, origin in zip(names, origins, strict=True):
        if origin.kind != "notebook":
            lines += [line for line in _loading(name, origin) if line not in lines]
    unit = first.units.get("time", "")
    for name, other in zip(names[1:], recordings[1:], strict=True):
        if not same_unit(other.data.units.get("time", ""), unit):
            lines.append(f"{name} = {name}.in_time_unit({literal(unit)})")
        if renamed := renaming(first, other.data):
            lines.append(_call(f"{name} = {name}.replace", [], renamed))
    if experiment.step is not None:
        lines += [f"{name} = {name}.resample({literal(experiment.step)})" for name in names]
    return lines + _division(experiment, names)


def _division(experiment: Experiment, names: list[str]) -> list[str]:
    def cut(piece: Piece) -> str:
        whole = piece.stop - piece.first == len(experiment.records[piece.record])
        return names[piece.record] + ("" if whole else f"[{piece.first}:{piece.stop}]")

    if names == ["data"] and not experiment.recordings[0].stretches:
        return [f"train, test = data.split({literal(experiment.share)})"]
    lines = []
    for role in (TRAIN, TEST):
        parts = [cut(piece) for piece in experiment.pieces if piece.role == role]
        if parts != [role]:
            lines.append(f"{role} = " + (f"[{', '.join(parts)}]" if parts[1:] else parts[0]))
    return lines


def _origin(recording: Recording) -> Origin:
    """A notebook's variable that holds an example is that example, which any script can load."""
    data = recording.data
    for name, title in examples.titles().items() if recording.origin.kind == "notebook" else ():
        if data.name and title.startswith(data.name) and _same(examples.load(name), data):
            return Origin("example", name)
    return recording.origin


def _same(a: Dataset, b: Dataset) -> bool:
    facts = "inputs", "outputs", "units", "timed", "held_as_given"
    return all(getattr(a, key) == getattr(b, key) for key in facts) and all(
        np.array_equal(getattr(a, key), getattr(b, key)) for key in ("u", "y", "time")
    )


def _variables(fit: Fit, names: list[str], origins: list[Origin]) -> list[str]:
    """The notebook's Datasets. One assignment, so that none is replaced before it is read."""
    given = {i: _identifier(each.name) for i, each in enumerate(origins) if each.kind == "notebook"}
    if not given:
        return []
    ours = ", ".join(names[i] for i in given)
    return [
        "try:  # In the notebook that holds the data.",
        f"    {ours} = {', '.join(given.values())}",
        "except NameError:  # Anywhere else, save the study in this folder first.",
        f'    records = wb.Study().open("study.json").records({fit.number})',
        f"    {ours} = {', '.join(f'records[{i}]' for i in given)}",
    ]


def _scoring(fit: Fit) -> list[str]:
    """With the window of the study, where another of its models needs a longer one."""
    comparison, arx = fit.comparison, fit.experiment.baseline
    # Of itself, validate allows for linear ARX, unless the test is in several pieces.
    models = [fit.model, *([arx] if arx and not fit.experiment.parts[TEST][1:] else [])]
    usual = max(map(comparison.own_window, models))
    window = f", window={comparison.window}" if comparison.window > usual else ""
    return [f"print(model.validate(test{window}))"]


def _loading(name: str, origin: Origin) -> list[str]:
    if origin.kind == "example":
        return [_call(f"{name} = wb.examples.load", [origin.name], {})]
    if origin.kind == "plant":
        call = _call(f"{name} = wb.examples.{_identifier(origin.name)}.drive", [], origin.options)
        return ["# These data are simulated.", call]
    advice = (
        ["# Run this in the folder that holds the uploaded file."]
        if origin.kind == "upload"
        else []
    )
    return [*advice, _call(f"{name} = wb.read", [origin.name], origin.options)]


def _recipe(recipe: Plugin) -> list[str]:
    own = [
        f"# First run the cell that registers {literal(part.name)}."
        for part in (recipe, *vars(recipe).values())
        if type(part).__module__ == "__main__"
    ]
    if type(recipe).__module__.startswith("sysid_workbench."):
        return [*own, _call(f"recipe = wb.{type(recipe).__name__}", [], _changed(recipe))]
    return [*own, _call("recipe = wb.plugin", [recipe.kind, recipe.name], _changed(recipe))]


def _model(fit: Fit) -> list[str]:
    if fit.is_baseline:
        return ["model = wb.linear_baseline(train, robust=True)"]
    if fit.search is None:
        known = dict(fit.model.training.known) if fit.model.training else {}
        arguments = ", ".join(["train", *_arguments([], known)])
        return [*_recipe(fit.model.recipe), f"model = recipe.fit({arguments})"]
    if fit.search.interrupted:
        return [
            "# The search was cancelled, and no script can stop at the same moment.",
            "# Download the model, and put it in this folder.",
            'model = wb.load("model.json")',
        ]
    options = {"effort": fit.search.effort, "seed": fit.search.seed, **fit.search.knowledge}
    own = _recipe(fit.search.equations) if fit.search.equations else []
    arguments = ", ".join([*_arguments([], options), *(["equations=recipe"] if own else [])])
    return [
        *own,
        f"result = wb.identify(train, {arguments})",
        f"model = result.{_identifier(fit.search.pick)}",
    ]


def literal(value: Any) -> str:
    """Python source for a setting."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        if "\n" in value.strip():
            lines = (f"        {_quoted(line)}\n" for line in value.splitlines(keepends=True))
            return f"(\n{''.join(lines)}    )"
        return _quoted(value)
    if isinstance(value, float) and not np.isfinite(value):
        return f'float("{value}")'
    if value is None or isinstance(value, bool | int | float):
        return repr(value)
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    if dataclasses.is_dataclass(value) and hasattr(value, "name"):
        return _part(value)
    raise WorkbenchError(f"A setting of type {type(value).__name__} cannot be written as code.")


def _part(part: Any) -> str:
    """A plugin: by name alone if it has its default settings."""
    settings = _changed(part)
    if not settings:
        return literal(part.name)
    if part.kind != "trainer":
        return f"wb.plugin({', '.join(_arguments([part.kind, part.name], settings))})"
    return f"wb.trainer({', '.join(_arguments([part.name], settings))})"


def _changed(owner: Any) -> dict[str, Any]:
    """The fields whose code differs from that of their defaults."""
    changed = {
        field.name: getattr(owner, field.name)
        for field in dataclasses.fields(owner)
        if field.init
        and (
            field.default is dataclasses.MISSING
            or literal(getattr(owner, field.name)) != literal(field.default)
        )
    }
    if changed.keys() - {"bare", *getattr(owner, "_leave_bare", ())}:
        changed.pop("bare", None)  # Those settings say so already.
    return changed


def _call(head: str, positional: list[Any], named: Mapping[str, Any]) -> str:
    arguments = _arguments(positional, named)
    line = f"{head}({', '.join(arguments)})"
    if len(line) <= WIDTH and "\n" not in line:
        return line
    return "\n".join([f"{head}(", *(f"    {argument}," for argument in arguments), ")"])


def _arguments(positional: list[Any], named: Mapping[str, Any]) -> list[str]:
    return [
        *map(literal, positional),
        *(f"{_identifier(k)}={literal(v)}" for k, v in named.items()),
    ]


def _quoted(text: str) -> str:
    return repr(text) if "'" in text or '"' in text else f'"{repr(text)[1:-1]}"'


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise WorkbenchError(f"{name!r} is not a name that Python code can use.")
    return name
