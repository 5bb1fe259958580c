"""Tells each notebook, as nbgrader runs it, whose it is. Imported by nbgrader_config.py."""

import hmac
from typing import Any

from nbgrader.converters import Autograde  # type: ignore[import-untyped]
from nbgrader.preprocessors import Execute  # type: ignore[import-untyped]
from nbgrader.utils import setenv  # type: ignore[import-untyped]
from traitlets import Unicode

from sysid_workbench.classroom.assignment import KEY, STUDENT


class ExecuteAsStudent(Execute):  # type: ignore[misc]
    """Runs a submission with the identifier under which it was handed in."""

    key = Unicode(help="The course's secret, which seeds the inputs of marking.").tag(config=True)

    def preprocess(self, nb: Any, resources: Any = None, km: Any = None) -> Any:
        student, assignment = (resources["nbgrader"][name] for name in ("student", "assignment"))
        # Feedback shows what a notebook prints, so it gets a key that opens nothing else.
        key = hmac.digest(self.key.encode(), f"{student}/{assignment}".encode(), "sha256").hex()
        with setenv(**{STUDENT: student, KEY: key}):
            return super().preprocess(nb, resources, km)


def mark_as_student(config: Any, key: str) -> None:
    """Make ``nbgrader autograde`` use `ExecuteAsStudent`."""
    steps = Autograde.autograde_preprocessors.default()
    config.Autograde.autograde_preprocessors = [
        ExecuteAsStudent if step is Execute else step for step in steps
    ]
    config.ExecuteAsStudent.key = key
