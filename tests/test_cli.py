import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.cli import main
from sysid_workbench.cli.wording import on_command_line
from sysid_workbench.registry.loading import registry
from sysid_workbench.remedies import Remedy


@pytest.fixture
def log(tmp_path):
    data, path = wb.examples.tanks.experiment()[0][:400], tmp_path / "log.csv"
    table = np.c_[data.time, data.u, data.y]
    np.savetxt(path, table, delimiter=",", header="time,pump,level", comments="")
    return path


def fit(log, *options):
    return main(["fit", str(log), "--inputs", "pump", "--outputs", "2", *map(str, options)])


def test_fit_gives_the_model_that_python_does(log, tmp_path, capsys):
    saved = tmp_path / "model.json"
    assert fit(log, "--n-models", 2, "--na", 1, "--index-on", "pump[k-1]", "--save", saved) == 0
    train, test = wb.read(log, "pump", "level").split(0.7)
    expected = wb.MultiModel(n_models=2, na=1, index_on=["pump[k-1]"]).fit(train)
    np.testing.assert_array_equal(wb.load(saved).predict(test), expected.predict(test))
    printed = capsys.readouterr().out
    assert "free run" in printed
    assert "linear ARX" in printed


@pytest.mark.slow
def test_fit_searches_when_no_model_is_given(log, capsys):
    assert fit(log, "--effort", "quick") == 0
    assert "candidates" in capsys.readouterr().out


def test_a_structure_that_needs_layers_gives_a_network(log, capsys):
    assert fit(log, "--structure", "elman", "--split", 1) == 0
    assert "4 + 4 tanh units; elman network" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--structure", "arx"], 'No structure is named "arx"'),
        (["--layers", 3, "--n-models", 2], "--layers is no option of a multimodel"),
        (["--na", 1, "--split", 1.5], "Cannot split"),
        (["--save", "missing/model.json"], "its folder does not exist"),
    ],
)
def test_mistakes_are_sentences(log, capsys, options, message):
    assert fit(log, *options) == 1
    assert message in capsys.readouterr().err


def test_the_data_file_is_never_overwritten(log):
    before = log.read_bytes()
    assert fit(log, "--na", 1, "--save", log) == 1
    assert log.read_bytes() == before


def test_plugins_lists_every_kind_and_what_failed(capsys, monkeypatch):
    monkeypatch.setattr(registry(), "failures", {"broken": "ImportError: no such module"})
    assert main(["plugins", "--settings"]) == 0
    printed = capsys.readouterr().out
    for expected in ("rule_builder", "state_space", "fuzziness=2.0", "ImportError: no such module"):
        assert expected in printed


@pytest.mark.slow
def test_reproduce_prints_tables_and_verdicts(capsys):
    assert main(["reproduce", "elfelly", "--seeds", "1"]) == 0
    printed = capsys.readouterr().out
    assert "- Holds: " in printed
    assert "- Does not hold: " in printed
    assert main(["reproduce", "newton"]) == 1


def test_the_listing_survives_a_narrow_code_page():
    command = [sys.executable, "-c", "from sysid_workbench.cli import main; main()"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*command, "plugins", "--settings"], env=environment, capture_output=True)
    assert (done.stderr, done.stdout.count(b"\nfamily\n")) == (b"", 1)


def test_a_remedy_names_the_option(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("u\ty\n1,250\t2,500\n3,250\t4,500\n")
    assert main(["fit", str(tmp_path / "log.csv"), "--inputs", "u", "--outputs", "y"]) == 1
    assert 'Give --decimal ",", or give --decimal ".".' in capsys.readouterr().err


def write(path, data, time="time (s)"):
    table = np.c_[data.time, data.u, data.y]
    np.savetxt(path, table, delimiter=",", header=f"{time},pump,level", comments="")
    return str(path)


def test_several_files_train_and_another_tests(tmp_path, capsys):
    a, b, c = (wb.examples.tanks.drive(n=200, noise_db=35, seed=seed) for seed in range(3))
    files = [write(tmp_path / "a.csv", a), write(tmp_path / "b.csv", b)]
    test = write(tmp_path / "c.csv", c.replace(time=1000 * c.time), "millis")
    options = ["--inputs", "pump", "--outputs", "level", "--n-models", "1", "--structure", "narx"]
    saved = str(tmp_path / "model.json")
    assert main(["fit", *files, *options, "--test", test, "--save", saved]) == 0
    expected = wb.MultiModel(n_models=1, structure="narx").fit([a, b])
    np.testing.assert_allclose(wb.load(saved).predict(c), expected.predict(c))
    assert "On the 200 samples of c.csv" in capsys.readouterr().out
    assert main(["fit", *files, *options]) == 0
    assert "On the 60 samples after them in b.csv" in capsys.readouterr().out
    assert main(["fit", *files, *options, "--test", write(tmp_path / "d.csv", b[150:])]) == 1
    assert "repeats the training samples" in capsys.readouterr().err


def test_the_advice_for_irregular_times_can_be_followed(tmp_path, capsys):
    data = wb.examples.tanks.drive(n=200, noise_db=35)
    log = write(tmp_path / "log.csv", data.replace(time=np.cumsum(np.tile([2, 2, 0.7, 3.3], 50))))
    assert fit(log, "--n-models", 1, "--sample-time", 2) == 1
    assert "Give --resample in its place, or give --no-time" in capsys.readouterr().err
    assert fit(log, "--n-models", 1, "--resample", 2) == 0
    assert fit(log, "--n-models", 1, "--sample-time", 2, "--no-time") == 0


def test_every_remedy_in_the_source_is_an_option(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    flags = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    source = "".join(p.read_text("utf-8") for p in Path(wb.__file__).parent.rglob("*.py"))
    remedies = set(re.findall(r'Remedy\(\s*"(\w+)"(, False)?', source))
    advice = [on_command_line(Remedy(option, False if no else None)) for option, no in remedies]
    advised = set(re.findall(r"--[\w-]+", " ".join(advice)))
    assert {"--resample", "--no-time", "--timezone"} <= advised <= flags


def test_fit_takes_what_the_user_knows_and_leads_with_the_gain(tmp_path, capsys):
    time, path = np.arange(120) / 10, tmp_path / "step.csv"
    table = np.c_[time, np.full(120, 2.0), 3 * (1 - np.exp(-time))]
    np.savetxt(path, table, delimiter=",", header="time,pump,level", comments="")
    assert fit(path, "--effort", "quick") == 1
    assert "--at-rest" in capsys.readouterr().err
    assert fit(path, "--effort", "quick", "--at-rest", 0, "--delay", 0, 2, "--split", 1) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("  K = 1.5 (")
    assert fit(path, "--at-rest", 0, "--family", "process", "--gain-sign", -1) == 1
    assert "sign of the gain" in capsys.readouterr().err
