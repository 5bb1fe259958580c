"""Generated packages and the example package, installed as their authors would install them."""

import os
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import sysid_workbench as wb
from sysid_workbench.cli import main
from sysid_workbench.registry.kinds import KINDS

EXAMPLE = Path(__file__).parents[2] / "plugins" / "example"
IN_THE_PANELS = """
import sysid_workbench as wb

bench = wb.Workbench(wb.examples.tanks.record())
assert "gustafson_kessel" in str(bench.tab("Regimes").form.controls["clusterer"].options)
panel = bench.tab("Model")
panel.form.controls["clusterer"].value = "gustafson_kessel"
panel.form.inner("clusterer").controls["restarts"].value = 2
panel.fit.click()
panel.job.wait(300)
print(bench.model.recipe.clusterer)
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_entry_point_names_a_plugin_that_conforms(kind, monkeypatch):
    assert main(["new-plugin", "My-idea2", "--kind", kind]) == 0
    project = tomllib.loads(Path("My-idea2/pyproject.toml").read_text())["project"]
    module, name = project["entry-points"]["sysid_workbench"]["My-idea2"].split(":")
    monkeypatch.syspath_prepend("My-idea2/src")
    try:
        cls = getattr(import_module(module), name)
        passed = wb.check_plugin(cls).passed
    finally:
        for each in [each for each in sys.modules if each.startswith(module)]:
            del sys.modules[each]
    assert (cls.kind, cls.name) == (kind, "My-idea2")
    own = {"reader": "other files", "controller": "follows", "panel": "text stays text"}
    own |= {"rig": "answers"}
    assert own.get(kind, "fit") in passed


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *(
            (name, "cannot name a package")
            for name in ("", "2nd", "a b", "../up", "é", "a-", "x" * 31)
        ),
        ("fcm", 'clusterer "fcm" exists'),
        ("workbench", "sysid_workbench is already installed"),
    ],
)
def test_a_name_that_cannot_work_is_refused_and_nothing_is_written(name, message, capsys):
    assert main(["new-plugin", name, "--kind", "clusterer"]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_an_existing_folder_is_left_alone(capsys):
    Path("mine").mkdir()
    Path("mine/README.md").write_text("my work")
    assert main(["new-plugin", "mine", "--kind", "validity"]) == 1
    assert 'Cannot create "mine"' in capsys.readouterr().err
    assert [path.read_text() for path in Path("mine").iterdir()] == ["my work"]


def python(*arguments):
    """Run Python with the packages in ./site installed."""
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(*folders):
    python("-m", "pip", "install", "--no-deps", "--target", "site", *folders)


def listing():
    return python("-c", "from sysid_workbench.cli import main; main(['plugins'])")


def run_readme(folder):
    return python("-c", (folder / "README.md").read_text().split("```python")[1].split("```")[0])


@pytest.mark.slow
def test_a_package_of_each_kind_installs_passes_its_tests_and_fits():
    folders = [Path(f"my-{kind}").resolve() for kind in KINDS]
    for folder, kind in zip(folders, KINDS, strict=True):
        assert main(["new-plugin", folder.name, "--kind", kind]) == 0
    install(*folders)
    assert f"{2 * len(KINDS)} passed" in python("-m", "pytest", "-q", *folders)
    listed = listing()
    for folder, kind in zip(folders, KINDS, strict=True):
        assert f"  {folder.name} " in listed
        own = {"reader": "3 samples", "controller": "integrated error", "panel": "my-panel panel"}
        own |= {"rig": "300 samples"}
        assert own.get(kind, "free run") in run_readme(folder)


@pytest.mark.slow
def test_gustafson_kessel_installs_passes_its_tests_and_fits_in_the_panels():
    assert "gustafson_kessel" not in wb.plugins("clusterer")
    install(EXAMPLE)
    assert "  gustafson_kessel Soft ellipsoids" in listing()
    assert "4 passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "tests")
    assert "free run" in run_readme(EXAMPLE)
    assert "GustafsonKessel(fuzziness=2.0, elongation=100.0, restarts=2" in python(
        "-c", IN_THE_PANELS
    )


@pytest.mark.slow
def test_an_outside_family_is_fitted_searched_shown_saved_and_exported():
    folder = EXAMPLE.with_name("gaussian-process")
    install(folder)
    assert "  gp " in listing()
    assert "4 passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", folder / "tests")
    assert "free run" in run_readme(folder)
