"""``sysid-workbench course``: lays out a folder in the way that nbgrader expects."""

import re
import secrets
import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

from sysid_workbench.errors import WorkbenchError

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
    parser = commands.add_parser("course", help="lay out a course for nbgrader")
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    parser.add_argument(
        "--from",
        dest="source",
        metavar="FOLDER",
        type=Path,
        required=True,
        help="the notebooks with solutions: notebooks/instructor in the repository, or your own",
    )
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    try:
        names = lay_out(options.folder, options.source)
    except OSError as error:
        raise WorkbenchError(f"Cannot lay out the course: {error}") from error
    print(f"Wrote {options.folder}, with {', '.join(names)}.")
    print(NEXT.format(first=names[0]))


def lay_out(folder: Path, source: Path) -> list[str]:
    """Make an assignment of each notebook in `source`, and of each folder that holds some."""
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
    if folder.exists() and any(folder.iterdir()):
        raise WorkbenchError(
            f'"{folder}" is not empty. Choose a new folder, so that no work is lost.'
        )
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
    return sorted(assignments)
