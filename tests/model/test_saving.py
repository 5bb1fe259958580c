import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from sympy import Eq

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.model import saving
from sysid_workbench.plugin_api import storable

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")

REOPEN = """
import sys, numpy as np, sysid_workbench as wb
data = wb.Dataset(np.load("u.npy"), np.load("y.npy"), 9.0)
for name in sys.argv[1:]:
    model = wb.load(name + ".json")
    np.save(name, [model.simulate(data.u), model.predict(data), model.baseline.free_run(data)])
"""


@pytest.fixture(scope="module")
def data():
    return wb.examples.gas_furnace()


@pytest.fixture(scope="module")
def model(data):
    return wb.MultiModel(n_models=2).fit(data)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_a_new_process_gives_identical_outputs(data, model, tmp_path):
    gas, co2 = (q.Variable(name, "-inf 0 inf") for name in ("gas", "CO2"))
    lag = q.QDE([Eq(q.d(co2), q.decreasing("f")(gas) - q.increasing("g")(co2))])
    models = {
        "multi": model,
        "updated": model.update(data[:50]),
        "elman": wb.NeuralModel(layers=(2,), restarts=1).fit(data),
        "fuzzy": wb.FuzzyModel(na=1, nb=1).fit(data),
        "grey": wb.GreyBoxModel(lag, pieces=1, restarts=1, iterations=5).fit(data),
    }
    np.save(tmp_path / "u", data.u)
    np.save(tmp_path / "y", data.y)
    for name, each in models.items():
        each.save(tmp_path / f"{name}.json")
    subprocess.run([sys.executable, "-c", REOPEN, *models], cwd=tmp_path, check=True)
    for name, each in models.items():
        expected = [each.simulate(data.u), each.predict(data), each.baseline.free_run(data)]
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), expected)


def test_saving_again_gives_the_same_file(path, tmp_path):
    wb.load(path).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


def test_an_editor_may_reformat_the_file(path, model, data):
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(wb.load(path).predict(data), model.predict(data))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: b"", "damaged"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: b"\x80\x04\x95" + text, "damaged"),
        (lambda text: b"[" * 100_000, "damaged"),
        (lambda text: text.replace(b"9.0", b"8.0"), "changed since it was saved"),
        (lambda text: text.replace(b'"format": 3', b'"format": 99'), "format 99.*Upgrade"),
        (lambda text: b'{"cells": []}', "not a saved sysid-workbench model"),
        (lambda text: saving.dumps("study", ()).encode(), "not a saved sysid-workbench model"),
        (lambda text: saving.dumps("model", 3).encode(), "holds no model"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(wb.WorkbenchError, match=rf"model\.json.*{message}"):
        wb.load(path)


def test_paths_that_cannot_be_used(model, tmp_path):
    for place in (tmp_path, tmp_path / "no" / "model.json"):
        with pytest.raises(wb.WorkbenchError, match="Cannot open"):
            wb.load(place)
        with pytest.raises(wb.WorkbenchError, match="Cannot write"):
            model.save(place)


def test_a_missing_plugin_is_named_and_then_accepted(own_registry, data, tmp_path):
    @dataclass(frozen=True)
    class Bent:
        kind: ClassVar[str] = "local_model"
        name: ClassVar[str] = "bent"

        def features(self, phi):
            return np.c_[np.ones(len(phi)), np.tanh(phi)]

    model = wb.MultiModel(n_models=1, structure="narx", local_model=Bent()).fit(data)
    model.save(tmp_path / "bent.json")
    with pytest.raises(wb.WorkbenchError, match='needs the plugin "bent"'):
        wb.load(tmp_path / "bent.json")
    wb.register(Bent)
    np.testing.assert_array_equal(
        wb.load(tmp_path / "bent.json").predict(data), model.predict(data)
    )


def test_an_unknown_class_is_not_called_damage(path, monkeypatch):
    monkeypatch.delitem(saving.STORABLE, "workbench.Blend")
    with pytest.raises(
        wb.WorkbenchError, match=r'"workbench\.Blend", which this installation does not know'
    ):
        wb.load(path)


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file_and_no_other(model, path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((wb.WorkbenchError, KeyboardInterrupt)):
        model.save(path)
    assert path.read_text() == "earlier" and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="permissions are POSIX ones")
def test_a_private_file_stays_private(model, path):
    path.chmod(0o600)
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_write_protected_file_is_kept(path, model):
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(wb.WorkbenchError, match="write-protected"):
        model.save(path)
    assert path.read_text() == "kept"


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("save", "x.mat"),
        ("save", "x.CSV"),
        ("save", "x.c"),
        ("export_c", "tank.fmu"),
        ("export_c", "x.json"),
    ],
)
def test_a_name_that_promises_another_format_is_refused(tmp_path, model, method, name):
    with pytest.raises(wb.WorkbenchError, match="Name the file"):
        getattr(model, method)(tmp_path / name)
    assert not (tmp_path / name).exists()


def test_a_plugins_class_may_have_the_name_of_one_of_ours(path, model, data):
    @storable
    @dataclass(frozen=True)
    class Scale:
        factor: float

    assert saving.loads(saving.dumps("model", Scale(2.0)), "model") == Scale(2.0)
    model.save(path)
    np.testing.assert_array_equal(wb.load(path).predict(data), model.predict(data))


@pytest.mark.parametrize(
    ("tag", "reason"),
    [("lab.Taken", "is taken by"), ("Bare", "package"), ("workbench.New", "package")],
)
def test_a_tag_must_be_the_classs_own(tag, reason):
    storable("lab.Taken")(type("First", (), {}))
    with pytest.raises(wb.PluginError, match=reason):
        storable(tag)(type("Second", (), {}))
