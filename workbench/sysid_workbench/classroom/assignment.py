"""What every assignment has: a plant of the student's own, and checks on inputs of two kinds."""

import copy
import hashlib
import json
import os
import sys
import unicodedata
import warnings
from abc import ABC, abstractmethod
from contextlib import redirect_stderr
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import NotYet, expect
from sysid_workbench.data import Dataset, signals
from sysid_workbench.data.dataset import as_columns
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.model import Model

STUDENT, KEY = "SYSID_STUDENT", "SYSID_KEY"
"""The environment variables through which the grader speaks."""

MAX_SAMPLES = 100_000


class Assignment(ABC):
    """One student's plant, with one input and one output.

    A subclass draws the plant from `own` in `prepare`, runs it in `respond`, and has a method
    ``task_NAME(*answers)`` for each task, which raises `NotYet` with a hint.
    """

    input: ClassVar[str] = "u"
    output: ClassVar[str] = "y"
    units: ClassVar[dict[str, str]] = {}
    input_range: ClassVar[tuple[float, float]] = (0.0, 10.0)
    sample_time: ClassVar[float] = 1.0
    n_samples: ClassVar[int] = 600

    def __init__(self, student: str) -> None:
        self.student = _identifier(student)
        self.marking = False
        self.prepare(self.own("plant"))

    def __repr__(self) -> str:
        return f'<{type(self).__name__}: the simulated plant of "{self.student}">'

    @abstractmethod
    def prepare(self, rng: Generator) -> None:
        """Draw the plant's parameters."""

    @abstractmethod
    def respond(self, u: Array, noise: Array) -> Array:
        """The output for a flat input. `noise` is as long, and standard normal or all zero."""

    def excite(self, n: int, rng: Generator) -> Array:
        """The kind of input behind `data`, `test` and `unseen`."""
        return signals.pulses(n, *self.input_range, seed=rng)

    def own(self, purpose: str) -> Generator:
        """Random numbers that depend only on the student, the assignment and the purpose."""
        seed = json.dumps([self.student, type(self).__name__, purpose]).encode()
        return np.random.default_rng(list(hashlib.sha256(seed).digest()))

    def fresh(self, purpose: str = "") -> Generator:
        """Random numbers for a check. In marking they also depend on the course's key."""
        stage = f"marking {os.environ.get(KEY, '')}" if self.marking else "practice"
        return self.own(f"{stage} {purpose}")

    @cached_property
    def data(self) -> Dataset:
        """The student's record to fit."""
        return self.experiment(self.excite(self.n_samples, self.own("data")))

    @cached_property
    def test(self) -> Dataset:
        """Another record, to validate on."""
        return self.experiment(self.excite(self.n_samples, self.own("test")))

    def experiment(self, u: ArrayLike) -> Dataset:
        """Drive the plant from rest, and measure it with noise. One input gives one record."""
        columns, (low, high) = as_columns(u, "u"), self.input_range
        if columns.shape[1] != 1 or len(columns) > MAX_SAMPLES:
            raise WorkbenchError(f"Give one input signal, of at most {MAX_SAMPLES:,} samples.")
        if not ((low - 1e-9 <= columns) & (columns <= high + 1e-9)).all():
            raise WorkbenchError(f"The {self.input} must stay between {low:g} and {high:g}.")
        # Rounded, so that the last digit of a sine on another machine does not change the noise.
        noise = self.own(str(columns.round(3).tolist())).standard_normal(len(columns))
        return self._record(columns[:, 0], noise)

    def unseen(self) -> Dataset:
        """A record without noise, on which a check judges a model."""
        return self._record(self.excite(2000, self.fresh("unseen")), np.zeros(2000))

    def check(self, task: str, *answers: Any) -> None:
        """Try an answer on practice inputs. If it is not right, `NotYet` gives a hint."""
        judge = getattr(self, f"task_{task}", None)
        if judge is None:
            tasks = (name.removeprefix("task_") for name in dir(self) if name.startswith("task_"))
            raise WorkbenchError(f'No task is named "{task}". Tasks: {", ".join(tasks)}.')
        # nbgrader gives no marks to a cell that writes to stderr, as a mere warning does.
        with warnings.catch_warnings(action="ignore"), redirect_stderr(sys.stdout):
            try:
                verdict = judge(*answers)
            except NotYet:
                raise
            except WorkbenchError as error:
                raise NotYet(str(error)) from error
        print(f"{task}: {verdict or 'passed.'}")

    def mark(self, task: str, *answers: Any) -> None:
        """`check`, on other inputs. It belongs in a hidden test."""
        marker = copy.copy(self)
        marker.marking = True
        marker.check(task, *answers)

    def expect_fit(
        self, model: DynamicModel, fit: float, hint: str, parameters: int | None = None
    ) -> str:
        """Require a model whose free run on unseen inputs has at least this fit, in per cent."""
        expect(isinstance(model, Model), "Give a fitted model: a recipe's fit(data) returns one.")
        expect(
            parameters is None or model.n_parameters <= parameters,
            f"The model has {model.n_parameters} parameters, and may have {parameters}.",
        )
        errors = model.score(self.unseen(), window=50).free_run
        if not errors:
            raise NotYet("This model needs measured outputs, so it cannot run free.")
        result = f"In free run on new inputs the fit is {errors.fit[0]:.1f} %"
        expect(errors.fit[0] >= fit, f"{result}, and {fit:g} % is needed. {hint}")
        return f"passed. {result}."

    def expect_scheduled(self, model: Model, fit: float, hint: str, parameters: int) -> str:
        """As `expect_fit`, for a multimodel whose one indexing variable the student has named."""
        expect(
            isinstance(model, Model) and isinstance(model.recipe, MultiModel),
            "Give a fitted model: wb.MultiModel(...).fit(data) returns one.",
        )
        verdict = self.expect_fit(model, fit, hint, parameters)
        expect(
            isinstance(model.recipe, MultiModel) and len(model.recipe.index_on or ()) == 1,
            "Name one signal in index_on: the one that makes this plant nonlinear.",
        )
        return verdict

    def _record(self, u: Array, noise: Array) -> Dataset:
        return Dataset(
            u,
            self.respond(u, noise),
            self.sample_time,
            inputs=[self.input],
            outputs=[self.output],
            units=self.units,
            simulated=True,
        )


def _identifier(typed: str) -> str:
    """The grader's word if there is one, whatever the notebook says."""
    if os.environ.get("NBGRADER_EXECUTION") == "autograde" and STUDENT not in os.environ:
        raise WorkbenchError(
            "The grader has not said whose notebook this is. nbgrader_config.py must call "
            "mark_as_student, as the one written by `sysid-workbench course` does."
        )
    student = os.environ.get(STUDENT) or typed or os.environ.get("JUPYTERHUB_USER")
    if not (isinstance(student, str) and student.strip()):
        raise WorkbenchError(
            'Write your identifier in quotes, as the course knows it: STUDENT = "s1234567".'
        )
    return unicodedata.normalize("NFKC", student).strip().casefold()
