"""The instructor's notebooks, run in this process."""

import ast
from functools import cache
from pathlib import Path

import nbformat
import pytest

INSTRUCTOR = Path(__file__).parents[2] / "notebooks" / "instructor"


class Notebook:
    def __init__(self, path):
        self.path, self.name = path, path.stem
        self.cells = nbformat.read(path, as_version=4).cells
        self.solved = cache(self.solve)

    def tasks(self):
        """For each task: its name, its solution cell, and the variables that its check reads."""
        for solution, check in zip(self.cells, self.cells[1:], strict=False):
            if check.cell_type == "code" and check.metadata.get("nbgrader", {}).get("grade"):
                task, *answers = ast.parse(check.source).body[0].value.args
                yield task.value, solution, [answer.id for answer in answers]

    def personal_tasks(self):
        """Those whose answers are numbers or fitted models, and not code."""
        return [task for task in self.tasks() if "personal" in task[1].metadata.get("tags", ())]

    def solve(self, student):
        """The variables after the setup and solution cells have run."""
        variables = {"STUDENT": student, "__name__": "__main__"}
        for cell in self.cells:
            role = cell.metadata.get("nbgrader")
            if cell.cell_type == "code" and role and not role["grade"]:
                exec(cell.source.replace("%matplotlib inline", ""), variables)  # noqa: S102
        return variables


NOTEBOOKS = {path.stem: Notebook(path) for path in sorted(INSTRUCTOR.glob("*.ipynb"))}


@pytest.fixture(params=NOTEBOOKS)
def notebook(request, own_registry):
    return NOTEBOOKS[request.param]


@pytest.fixture
def solved(own_registry):
    """The variables of a solved assignment, by its number."""
    return lambda number: list(NOTEBOOKS.values())[number - 1].solved("ada")


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    monkeypatch.delenv("JUPYTERHUB_USER", raising=False)
