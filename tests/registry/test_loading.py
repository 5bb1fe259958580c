import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import ClassVar

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.registry.loading import Registry

PROVIDER = """
from dataclasses import dataclass
from sysid_workbench.plugin_api import hookimpl

@dataclass(frozen=True)
class Cubes:
    kind, name = "local_model", {name!r}
    def features(self, phi):
        return phi**3

@hookimpl
def {hook}():
    return [Cubes]
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    def load(source):
        (tmp_path / f"{tmp_path.name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        point = EntryPoint("added", tmp_path.name, "sysid_workbench")
        return Registry([point, *entry_points(group="sysid_workbench")])

    return load


def test_a_module_supplies_plugins_through_a_hook(installed):
    found = installed(PROVIDER.format(name="cubes", hook="sysid_local_model"))
    assert "cubes" in found.classes["local_model"]
    assert not found.failures


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_package", "no_such_package"),
        ("raise SystemExit('stop')", "stop"),
        ("x = 1", "no plugin class"),
        (PROVIDER.format(name="cubes", hook="sysid_locale_model"), "sysid_locale_model"),
        (PROVIDER.format(name="linear", hook="sysid_local_model"), 'already named "linear"'),
    ],
    ids=["import", "exit", "empty", "misspelt", "duplicate"],
)
def test_a_broken_plugin_is_named_and_the_others_load(installed, source, reason):
    with pytest.warns(wb.WorkbenchWarning, match='"added" failed to load'):
        found = installed(source)
    assert reason in found.failures["added"]
    assert found.classes["local_model"]["linear"].__name__ == "Linear"
    assert {"fcm", "som"} <= set(found.classes["clusterer"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wb.MultiModel(clusterer="kohonen"), 'No clusterer is named "kohonen".*fcm'),
        (lambda: wb.plugin("cluster", "fcm"), 'No kind of plugin is named "cluster"'),
        (lambda: wb.plugin("clusterer", "fcm", fuzziness=1), "fuzziness .* above 1.0"),
        (lambda: wb.plugin("clusterer", "fcm", fuzziness=np.nan), "fuzziness .* finite"),
        (lambda: wb.plugin("clusterer", "fcm", m=2), 'no setting "m".*fuzziness'),
        (lambda: wb.plugin("local_model", "polynomial", degree=1.5), "degree .* whole number"),
        (lambda: wb.plugin("order_estimator", "rdi", rule="x"), "'significance', 'rise'"),
        (lambda: wb.MultiModel(validity=wb.plugin("clusterer", "fcm")), "must be a validity"),
        (lambda: wb.MultiModel(validity="simple"), 'needs .* structure "narx"'),
        (lambda: wb.MultiModel(trainer="least_squares"), 'needs .* structure "narx"'),
        (lambda: wb.MultiModel(structure="elman"), "needs a neural model"),
        (lambda: wb.NeuralModel(structure="parallel"), "needs a multimodel"),
        (lambda: wb.MultiModel(trainer="sgd"), 'No trainer is named "sgd"'),
        (lambda: wb.register(int), "dataclass"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        call()


def bump(function):
    @dataclass(frozen=True)
    class Bump:
        kind: ClassVar[str] = "local_model"
        name: ClassVar[str] = "bump"

        def features(self, phi):
            return np.c_[np.ones(len(phi)), phi, function(phi)]

    return Bump


@pytest.mark.usefixtures("own_registry")
def test_registering_again_replaces_a_plugin():
    wb.register(bump(np.sin))
    newer = wb.register(bump(np.cos))
    assert type(wb.MultiModel(local_model="bump").local_model) is newer


def test_an_exception_inside_the_compiled_loop_names_the_plugin(coupled):
    def fragile(phi):
        if np.abs(phi).max() > 50:
            raise ValueError("too large")
        return np.sin(phi)

    recipe = wb.MultiModel(local_model=bump(fragile)(), n_models=1, structure="narx")
    model = recipe.fit(coupled(100))
    with pytest.raises(wb.PluginError, match=r'local model "bump" failed\. ValueError: too large'):
        model.simulate(np.full((10, 2), 1000.0), y0=np.zeros((2, 2)))


def test_importing_and_listing_load_no_heavy_package():
    code = (
        "import sys, sysid_workbench as wb; wb.plugins('clusterer');"
        "print({'numba', 'sympy', 'pandas', 'matplotlib', 'ipywidgets', 'scipy'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
