"""Runs a page's examples in a process of their own, and keeps what they print and plot."""

import ast
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from io import StringIO
from pathlib import Path
from types import ModuleType

from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import sysid_workbench as wb

RESULTS = "results.json"
DOTS_PER_INCH = 150


class ExampleError(Exception):
    """An example failed. The message is its traceback, with the page's own line numbers."""


@dataclass(frozen=True)
class Example:
    """The `code` of one ``python`` fence, which starts on this `line` of its page."""

    line: int
    code: str


@dataclass
class Result:
    """What an example printed, the workbench's warnings, and each plot's file and title."""

    printed: str = ""
    notes: list[str] = field(default_factory=list)
    plots: dict[str, str] = field(default_factory=dict)


def examples_in(page: Path) -> list[Example]:
    """Returns the ``python`` fences of a `page`. A ``py`` fence is only shown."""
    return [
        Example(token.map[0] + 2, token.content)
        for token in MarkdownIt().parse(page.read_text("utf-8"))
        if token.type == "fence" and token.info.strip() == "python" and token.map
    ]


def run_page(page: Path, cache: Path) -> tuple[Path, list[Result]]:
    """Returns the folder of a `page`'s plots, and the result of each of its examples.

    They run only if the `cache` holds no result of the same code. There is no time limit, since a
    busy machine would turn one into a false failure.
    """
    code = json.dumps([wb.__version__, *(example.code for example in examples_in(page))])
    folder = cache / f"{page.stem}-{hashlib.sha256(code.encode()).hexdigest()[:12]}"
    if not (folder / RESULTS).is_file():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        # With -P, this file's neighbours cannot hide a module that an example imports.
        command = [sys.executable, "-P", "-X", "utf8", __file__, page.resolve(), folder.resolve()]
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(
                list(map(str, command)),
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if done.returncode or not (folder / RESULTS).is_file():
            raise ExampleError(done.stderr or f"Python stopped with status {done.returncode}.")
    return folder, [Result(**each) for each in json.loads((folder / RESULTS).read_text("utf-8"))]


def _run_here(page: Path, folder: Path) -> None:
    """Run the examples as one script, whose lines are numbered as the page's are."""
    examples, text = examples_in(page), ""
    for example in examples:
        text += "\n" * (example.line - 1 - text.count("\n")) + example.code
    script = Path(f"{page.name}.py").absolute()
    script.write_text(text, encoding="utf-8")
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = str(script)
    results = [
        _run_example(example, main, folder / f"{page.stem}-{number}")
        for number, example in enumerate(examples, 1)
    ]
    (folder / RESULTS).write_text(json.dumps(list(map(asdict, results))), encoding="utf-8")


def _run_example(example: Example, main: ModuleType, stem: Path) -> Result:
    result = Result()

    def keep_plot(value: object) -> None:
        if isinstance(value, Figure):
            name = f"{stem.name}-{len(result.plots) + 1}.png"
            value.savefig(stem.with_name(name), dpi=DOTS_PER_INCH)
            result.plots[name] = " ".join(value.get_suptitle().split())

    # As at Python's prompt, the value of each bare expression goes to the display hook.
    sys.displayhook = keep_plot
    file = str(main.__file__)
    statements = ast.parse("\n" * (example.line - 1) + example.code, file).body
    with redirect_stdout(StringIO()) as printed, warnings.catch_warnings(record=True) as caught:
        exec(compile(ast.Interactive(statements), file, "single"), vars(main))  # noqa: S102
    result.printed = printed.getvalue()
    notes = (str(each.message) for each in caught if issubclass(each.category, wb.WorkbenchWarning))
    result.notes = list(dict.fromkeys(notes))
    return result


if __name__ == "__main__":
    _run_here(Path(sys.argv[1]), Path(sys.argv[2]))
