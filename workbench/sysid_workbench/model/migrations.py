"""Rewriting the JSON of an earlier format as that of the present one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_workbench.storable import STORABLE

_PLUGINS_SINCE_2 = {
    "MultiModel": ["family", "multimodel"],
    "NeuralModel": ["family", "neural"],
    "FuzzyModel": ["family", "fuzzy"],
    "GreyBoxModel": ["family", "greybox"],
    "LeastSquares": ["trainer", "least_squares"],
    "LevenbergMarquardt": ["trainer", "lm"],
    "RecursiveLeastSquares": ["trainer", "rls"],
    "Backpropagation": ["trainer", "backprop"],
    "Adam": ["trainer", "adam"],
    "AdaptiveStep": ["trainer", "adaptive_step"],
}
_FIELDS_SINCE_2 = {("Scale", "unit"): "std", ("Model", "learning"): "rls"}


def _from_format_1(item: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored a class, and also a recipe or a trainer, under its bare name."""
    name = item["class"]
    fields = {_FIELDS_SINCE_2.get((name, key), key): v for key, v in item["fields"].items()}
    if name == "Model" and fields.get("training"):
        fields["noise"] = _noise_model(fields["training"]["fields"].pop("disturbance", None))
    if name in _PLUGINS_SINCE_2:
        return {"plugin": _PLUGINS_SINCE_2[name], "fields": fields}
    own = f"workbench.{'RLSState' if name == 'Learning' else name}"
    others = (tag for tag, cls in STORABLE.items() if cls.__name__ == name)
    return {"class": own if own in STORABLE else next(others, name), "fields": fields}


def _noise_model(disturbance: dict[str, Any] | None) -> dict[str, Any] | None:
    """Format 1 kept a row of autoregressive coefficients for each output, padded with zeros."""
    if disturbance is None:
        return None
    rows = np.reshape(disturbance["array"], disturbance["shape"])
    outputs = [
        {"class": "workbench.Arma", "fields": {"ar": np.trim_zeros(row, "b").tolist()}}
        for row in rows
    ]
    return {"class": "workbench.NoiseModel", "fields": {"outputs": outputs}}


def _from_format_2(item: dict[str, Any]) -> dict[str, Any]:
    """A process model's dead time was `mirrored` at zero in its last fit, and now always is."""
    if item["class"] == "workbench.Sampling":
        del item["fields"]["mirrored"]
    return item


def upgraded(content: Any, version: int) -> Any:
    for migration in [_from_format_1, _from_format_2][version - 1 :]:
        content = _rewritten(content, migration)
    return content


def _rewritten(data: Any, migration: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    if isinstance(data, list):
        return [_rewritten(item, migration) for item in data]
    if not isinstance(data, dict) or "array" in data:
        return data
    data = {key: _rewritten(item, migration) for key, item in data.items()}
    return migration(data) if data.keys() == {"class", "fields"} else data
