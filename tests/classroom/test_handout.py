"""The wheel and the page that students get, and the command that checks their installation."""

import html
import json
import re
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from sysid_workbench.cli import check, handout, main

ROOT = Path(__file__).parents[2]
INSTRUCTOR = ROOT / "notebooks" / "instructor"
NAME = "sysid_workbench-1.0-py3-none-any.whl"


def course(folder, *options):
    return main(["course", str(folder), "--from", str(INSTRUCTOR), *map(str, options)])


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """Makes the wheel of a small installed package, with some files added or changed."""
    package = tmp_path / "site-packages" / "sysid_workbench"
    package.mkdir(parents=True)
    (package / "plant.py").write_bytes(b"gain = 2\r\n")
    monkeypatch.setattr(handout, "PACKAGE", package)

    def make(files=None, name=NAME):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for path, text in ({"plant.py": "gain = 2\n"} | (files or {})).items():
                archive.writestr(f"sysid_workbench/{path}", text)
        return tmp_path / name

    return make


def installed_from(monkeypatch, url):
    record = SimpleNamespace(read_text=lambda _: url and json.dumps({"url": url}))
    monkeypatch.setattr(handout, "distribution", lambda _: record)


def test_the_handout_is_the_installed_wheel_and_a_page_that_names_it(wheel, tmp_path, monkeypatch):
    installed_from(monkeypatch, wheel().as_uri())
    assert course(tmp_path / "course") == 0
    folder = tmp_path / "course" / "handout"
    assert {path.name for path in folder.iterdir()} == {NAME, "INSTALL.html"}
    assert (folder / "INSTALL.html").read_text("utf-8").count(f'pip install "{NAME}[lab]"') == 2


@pytest.mark.parametrize("files", [{}, {"manual/index.html": ""}])
def test_the_teacher_hears_if_the_wheel_has_no_manual(files, wheel, tmp_path, capsys):
    assert course(tmp_path / "course", "--wheel", wheel(files)) == 0
    assert ("docs --build" in capsys.readouterr().out) == (not files)


@pytest.mark.parametrize("url", [None, "https://example.org/a.whl", "file:///no/such/clone"])
def test_an_installation_with_no_source_asks_for_a_wheel(url, wheel, tmp_path, monkeypatch, capsys):
    installed_from(monkeypatch, url)
    assert course(tmp_path / "course") == 1
    assert "--wheel FILE" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "name", "reason"),
    [
        ({"notebooks/mine/tank.ipynb": "### BEGIN SOLUTION"}, NAME, "must not see"),
        ({"notebooks/course/nbgrader_config.py": "key"}, NAME, "must not see"),
        ({"plant.py": "gain = 3\n"}, NAME, "other code than marks them"),
        ({}, NAME.replace(".whl", " (1).whl"), "under its own name"),
    ],
)
def test_an_unfit_wheel_is_refused_and_nothing_written(
    files, name, reason, wheel, tmp_path, capsys
):
    assert course(tmp_path / "course", "--wheel", wheel(files, name)) == 1
    assert reason in capsys.readouterr().err
    assert not (tmp_path / "course").exists()


@pytest.mark.slow
def test_the_built_wheel_holds_the_templates_and_checks_but_no_solutions_or_key(tmp_path):
    assert course(tmp_path) == 0
    key = re.search(r"key='(\w+)'", (tmp_path / "nbgrader_config.py").read_text())[1]
    with zipfile.ZipFile(next(tmp_path.glob("handout/*.whl"))) as archive:
        names = archive.namelist()
        contents = b"".join(map(archive.read, names))
    for name in (
        "authoring/templates/validity.py.in",
        "classroom/control.py",
        "cli/INSTALL.html.in",
    ):
        assert f"sysid_workbench/{name}" in names
    assert not [name for name in names if "instructor" in name]
    assert b"BEGIN SOLUTION" not in contents
    assert key.encode() not in contents


def run_colab_cell(folder):
    """Returns the magics that the page's cell for Colab calls."""
    page = (folder / "INSTALL.html").read_text("utf-8")
    cell = html.unescape(re.search(r'(?s)<pre id="colab-install">(.*?)</pre>', page)[1])
    shell = Mock()
    exec(TransformerManager().transform_cell(cell), {"get_ipython": lambda: shell})  # noqa: S102
    return [call.args for call in shell.run_line_magic.call_args_list]


def test_the_cell_for_colab_installs_only_there_and_only_once(wheel, tmp_path, monkeypatch):
    handout.write_handout(tmp_path / "handout", wheel())
    assert run_colab_cell(tmp_path / "handout") == []
    colab = Mock()
    monkeypatch.setitem(sys.modules, "google", Mock(colab=colab))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    assert run_colab_cell(tmp_path / "handout") == []  # The workbench is there already.
    colab.files.upload.assert_not_called()
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert run_colab_cell(tmp_path / "handout") == [
        ("pip", f"install -q {NAME}"),
        ("pip", "install -q ipywidgets=={widgets}"),
    ]
    colab.output.enable_custom_widget_manager.assert_called_once()


def test_no_message_installs_the_workbench_by_name():
    """It is on no package index, so that name could fetch a stranger's code."""
    by_name = re.compile(r"sysid.workbench\[|pip install \W?sysid.workbench\b(?!-\w+\.)")
    sources = [*(ROOT / "workbench").rglob("*"), *(ROOT / "plugins").rglob("*")]
    texts = (path for path in sources if path.suffix in (".py", ".in", ".md"))
    assert [path for path in texts if by_name.search(path.read_text("utf-8"))] == []


@pytest.mark.slow
def test_a_sound_installation_is_ready(capsys):
    assert main(["check"]) == 0
    printed = capsys.readouterr().out
    assert printed.count(" ok") == 6
    assert printed.endswith("Ready.\n")


def test_a_broken_part_is_named_and_the_others_are_still_tried(monkeypatch, capsys):
    for part in ("_control", "_plots", "_panels"):
        monkeypatch.setattr(check, part, lambda: "ok")
    monkeypatch.setattr(check, "_fitting", Mock(side_effect=OSError("DLL load failed")))
    monkeypatch.setattr(check, "find_spec", lambda name: None)
    assert main(["check"]) == 1
    printed = capsys.readouterr().out
    assert "FAILED. OSError: DLL load failed" in printed
    assert "pip install jupyterlab" in printed
    assert "Not ready: Fitting." in printed
