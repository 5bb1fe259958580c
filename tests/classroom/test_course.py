"""A course from start to finish, through the real commands."""

import csv
import inspect
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbgrader.api import Gradebook

import sysid_workbench as wb
from sysid_workbench.cli import main

ROOT = Path(__file__).parents[2]
INSTRUCTOR = ROOT / "notebooks" / "instructor"


def course(folder, source=INSTRUCTOR):
    return main(["course", str(folder), "--from", str(source), "--no-handout"])


def test_each_notebook_becomes_an_assignment_and_each_course_has_its_own_key(tmp_path):
    assert course(tmp_path / "a" / "my course") == course(tmp_path / "b" / "my course") == 0
    laid_out = sorted((tmp_path / "a" / "my course" / "source").glob("*/*"))
    assert [path.name for path in laid_out] == sorted(p.name for p in INSTRUCTOR.glob("*.ipynb"))
    assert len(laid_out) == 9
    assert len({path.read_text() for path in tmp_path.glob("*/*/nbgrader_config.py")}) == 2


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such permissions.")
def test_other_accounts_cannot_enter_a_course(tmp_path):
    assert course(tmp_path / "course") == 0
    assert (tmp_path / "course").stat().st_mode & 0o777 == 0o700


def test_a_folder_is_one_assignment_with_its_files(tmp_path):
    names = ["tank/tank.ipynb", "tank/plant.py", "tank/data/log.csv"]
    for name in [*names, ".ipynb_checkpoints/old.ipynb", "tank/.ipynb_checkpoints/old.ipynb"]:
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text("")
    assert course(tmp_path / "course", tmp_path / "own") == 0
    source = tmp_path / "course" / "source"
    assert {p.relative_to(source).as_posix() for p in source.rglob("*.*")} == set(names)


def test_an_existing_course_is_left_alone(tmp_path, capsys):
    (tmp_path / "gradebook.db").write_text("marks")
    assert course(tmp_path) == 1
    assert "not empty" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["marks"]


def test_a_wrong_source_is_explained(tmp_path, capsys):
    assert course(tmp_path / "course", tmp_path / "nowhere") == 1
    assert "notebooks/instructor" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def run(folder, *arguments):
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def hand_in(folder, notebook, student, typed, answers):
    """Submit the released copy, with this identifier typed in and these cells filled in."""
    path = Path(notebook.name, notebook.path.name)
    copy = nbformat.read(folder / "release" / path, as_version=4)
    for cell in copy.cells:
        name = cell.metadata.get("nbgrader", {}).get("grade_id")
        cell.source = answers.get(name, cell.source).replace('STUDENT = ""', f"STUDENT = {typed!r}")
    target = folder / "submitted" / student / path
    target.parent.mkdir(parents=True)
    nbformat.write(copy, target)


def copied_numbers(notebook, student, folder):
    """For each personal task, a cell that states this student's results, after any function."""
    # Solved afresh, since the plugins of a cached run are no longer registered.
    variables, cells = notebook.solve(student), {}
    for task, solution, names in notebook.personal_tasks():
        functions = {name: variables[name] for name in names if inspect.isfunction(variables[name])}
        lines = []
        for name in (name for name in names if name not in functions):
            if hasattr(value := variables[name], "save"):
                value.save(folder / f"{name}.json")
                lines.append(f"{name} = wb.load({str(folder / f'{name}.json')!r})")
            elif isinstance(value, wb.Dataset):
                typed = f"{value.u.tolist()}, {value.y.tolist()}, {value.sample_time}"
                named = f"inputs={value.inputs}, outputs={value.outputs}"
                lines.append(f"{name} = wb.Dataset({typed}, {named})")
            else:
                lines.append(f"{name} = {np.asarray(value).tolist()!r}")
        stated = {"wb": wb, **functions}
        exec("\n".join(lines), stated)  # noqa: S102
        cells[task] = "\n".join([solution.source, *lines] if functions else lines)
        variables["lab"].mark(task, *(stated[name] for name in names))  # Right, for their owner.
    return cells


def errors_in(folder, notebook, student):
    path = folder / "autograded" / student / notebook.name / notebook.path.name
    outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", ())]
    return [(o.ename, o.evalue) for o in outputs if o.output_type == "error"]


@pytest.mark.slow
def test_nbgrader_marks_solutions_in_full_and_blanks_and_copies_not_at_all(
    notebook, tmp_path, monkeypatch
):
    # nbgrader looks for alembic on the PATH, as it is in an activated environment.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    folder = tmp_path / "course"
    assert course(folder) == 0
    run(folder, "nbgrader", "generate_assignment", notebook.name)
    released = (folder / "release" / notebook.name / notebook.path.name).read_text()
    assert "SOLUTION" not in released
    assert ".mark(" not in released

    solution = {task: cell.source for task, cell, _ in notebook.tasks()}
    numbers = copied_numbers(notebook, "ada", tmp_path)
    hand_in(folder, notebook, "ada", "ada", solution)
    hand_in(folder, notebook, "bob", "bob", solution)
    hand_in(folder, notebook, "copier", "ada", solution | numbers)  # Her identifier is copied too.
    hand_in(folder, notebook, "idle", "", {})
    run(folder, "nbgrader", "autograde", notebook.name)
    run(folder, "nbgrader", "export")

    with Gradebook(f"sqlite:///{folder / 'gradebook.db'}", "course") as book:
        grades = book.find_submission_notebook(notebook.name, notebook.name, "copier").grades
        points = {task: next(g for g in grades if g.name == f"check-{task}") for task in solution}
        full = sum(grade.max_score for grade in points.values())
        lost = {task for task, grade in points.items() if grade.score == 0}
    with (folder / "grades.csv").open() as file:
        marks = {row["student_id"]: float(row["score"]) for row in csv.DictReader(file)}
    assert errors_in(folder, notebook, "ada") == errors_in(folder, notebook, "bob") == []
    assert full > 0
    assert [marks[student] for student in ("ada", "bob", "idle")] == [full, full, 0]
    assert lost == set(numbers)
    assert {name for name, _ in errors_in(folder, notebook, "copier")} == {"NotYet"}
