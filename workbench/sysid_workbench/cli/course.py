"""``sysid-workbench course``: lays out a folder in the way that nbgrader expects."""

import re
import secrets
import shutil
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from sysid_workbench.cli.handout import PAGE, write_handout
from sysid_workbench.errors import WorkbenchError

HANDOUT = "handout"

CONFIG = '''\
"""Settings for nbgrader. Run its commands in this folder, and keep this file from students."""

from pathlib import Path

from sysid_workbench.classroom.grader import mark_as_student

c = get_config()  # noqa: F821
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
c.CourseDirectory.course_id = {course!r}

# Seconds for one cell. The first fit on a machine also compiles kernels.
c.Execute.timeout = 300

# The key seeds the inputs used in marking. Changing it leaves each student's plant as it is.
mark_as_student(c, key={key!r})
'''

NEXT = """
Next, in that folder:

  nbgrader generate_assignment {first}    # writes the students' copy to release/
  nbgrader autograde {first}              # marks submitted/IDENTIFIER/{first}/
  nbgrader export

The last command writes grades.csv."""


def add_to(commands: Any) -> None:
    parser = commands.add_parser("course", help="lay out a course, and the wheel for its students")
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    parser.add_argument(
        "--from",
        dest="source",
        metavar="FOLDER",
        type=Path,
        required=True,
        help="the notebooks with solutions: notebooks/instructor in the repository, or your own",
    )
    handout = parser.add_mutually_exclusive_group()
    handout.add_argument(
        "--wheel",
        metavar="FILE",
        type=Path,
        help="the wheel for students; by default that of this installation, which pip builds",
    )
    handout.add_argument("--no-handout", action="store_true", help="write no wheel for students")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    folder = options.folder
    try:
        assignments = find_assignments(options.source)
        if folder.exists() and any(folder.iterdir()):
            raise WorkbenchError(
                f'"{folder}" is not empty. Choose a new folder, so that no work is lost.'
            )
        if not options.no_handout:
            # Made aside and first, so that after a failure the same command can be run again.
            with tempfile.TemporaryDirectory() as scratch:
                write_handout(Path(scratch, HANDOUT), options.wheel)
                shutil.copytree(Path(scratch, HANDOUT), folder / HANDOUT)
        lay_out(folder, assignments)
    except OSError as error:
        raise WorkbenchError(f"Cannot lay out the course: {error}") from error
    names = sorted(assignments)
    print(f"Wrote {folder}, with {', '.join(names)}.")
    if not options.no_handout:
        print(f"Give students the wheel and {PAGE} in {folder / HANDOUT}, and not the clone.")
    print(NEXT.format(first=names[0]))


def find_assignments(source: Path) -> dict[str, list[Path]]:
    """The files of each: it is a notebook in `source`, or a folder there that holds some."""
    assignments = {path.stem: [path] for path in source.glob("[!.]*.ipynb")}
    for inner in {path.parent for path in source.glob("[!.]*/[!.]*.ipynb")}:
        if inner.name in assignments:
            raise WorkbenchError(f'"{inner}" and "{inner}.ipynb" would be one assignment.')
        assignments[inner.name] = list(inner.glob("[!.]*"))
    if not assignments:
        raise WorkbenchError(
            f'"{source}" is no folder of notebooks. The stock assignments hold their solutions, so '
            "they are not installed: they are in notebooks/instructor in the project's repository."
        )
    return assignments


def lay_out(folder: Path, assignments: dict[str, list[Path]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # It holds solutions, and later marks, and students may have accounts on the same computer.
    with suppress(OSError):  # Some network drives have no such permissions.
        folder.chmod(0o700)
    for name, paths in assignments.items():
        (folder / "source" / name).mkdir(parents=True)
        for path in paths:
            copy = shutil.copytree if path.is_dir() else shutil.copyfile
            copy(path, folder / "source" / name / path.name)
    (folder / "submitted").mkdir()
    course = re.sub(r"[^\w-]", "-", folder.resolve().name)
    config = folder / "nbgrader_config.py"
    config.touch(mode=0o600)
    config.write_text(CONFIG.format(course=course, key=secrets.token_hex(16)), encoding="utf-8")
