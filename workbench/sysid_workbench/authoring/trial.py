"""One plugin under test: the data it is tried on, and the checks that it has passed."""

import copy
import dataclasses
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sysid_workbench.data import Dataset, signals
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.registry.loading import describe


class Fault(PluginError):
    """A requirement that is not met. `Trial.check` adds the names of the plugin and the check."""


def require(condition: Any, advice: str) -> None:
    if not condition:
        raise Fault(advice)


class Trial:
    def __init__(self, plugin: Any, data: Dataset) -> None:
        self.plugin, self.data = plugin, data
        self.passed: dict[str, None] = {}
        self.rng = np.random.default_rng(0)

    @contextmanager
    def check(self, name: str, counts: bool = True) -> Iterator[None]:
        """Report whatever goes wrong inside as a failure of the named check.

        If nothing does, and the check `counts`, it is listed as passed.
        """
        try:
            yield
        except Exception as error:
            if self._is_refusal(error):
                raise
            title = f"The {describe(self.plugin)}"
            cause = str(error) if isinstance(error, WorkbenchError) else _in_words(error)
            cause = cause.removeprefix(f"{title} failed. ").replace(title, "It")
            raise PluginError(f'{title} fails the check "{name}". {cause}') from (
                None if isinstance(error, Fault) else error
            )
        if counts:
            self.passed[name] = None

    @contextmanager
    def unless_refused(self) -> Iterator[None]:
        """For a case that the plugin may turn down, with a `WorkbenchError` of its own."""
        try:
            yield
        except WorkbenchError as error:
            if not self._is_refusal(error):
                raise

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The function's result, once it has proved repeatable and left its arguments alone."""
        given = copy.deepcopy(arguments)
        with self.check("runs"):
            result = function(*given)
        with self.check("inputs unchanged"):
            require(
                same(given, arguments),
                "It changed an array that it was given. Work on a copy: write x = x - m, "
                "not x -= m.",
            )
        with self.check("repeatable"):
            require(
                same(result, function(*copy.deepcopy(arguments))),
                "Two calls with the same arguments gave different results. Keep nothing between "
                "calls, and draw random numbers only from an rng that you are given.",
            )
        return result

    def _is_refusal(self, error: Exception) -> bool:
        """Whether the error was raised on purpose, within one of the plugin's own methods."""
        owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
        on_purpose = isinstance(error, WorkbenchError) and not isinstance(error, PluginError)
        return on_purpose and any(type(owner) is type(self.plugin) for owner in owners)


def same(a: Any, b: Any) -> bool:
    """Whether two results hold exactly the same values. Generators are meant to move on."""
    if dataclasses.is_dataclass(a) and type(a) is type(b):
        return all(same(getattr(a, f.name), getattr(b, f.name)) for f in dataclasses.fields(a))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return same(list(a.items()), list(b.items()))
    if isinstance(a, np.ndarray | float):
        return np.array_equal(a, b, equal_nan=True)
    return isinstance(a, np.random.Generator) or bool(a == b)


def close(a: Any, b: Any, tolerance: float = 1e-8) -> bool:
    return np.shape(a) == np.shape(b) and np.allclose(a, b, tolerance, tolerance, equal_nan=True)


def simulated(n_channels: int) -> Dataset:
    """A short record of a nonlinear plant, with as many inputs as outputs."""
    rng, n = np.random.default_rng(0), 240
    u = np.column_stack(
        [signals.pulses(n, 0, 2, width=(2, 8), seed=rng) for _ in range(n_channels)]
    )
    y = np.zeros_like(u)
    for k in range(1, n):
        y[k] = 0.6 * y[k - 1] + 0.1 * y[k - 1, ::-1] + np.tanh(u[k - 1])
    return Dataset(u, y + 0.01 * rng.standard_normal(y.shape), simulated=True)


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
