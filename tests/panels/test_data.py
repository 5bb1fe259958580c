import io
import runpy
from datetime import UTC, datetime

import numpy as np
from scipy.io import savemat

import sysid_workbench as wb
from sysid_workbench.panels import panel as panel_module
from sysid_workbench.panels.parts import UPLOAD_LIMIT, Upload

LOG = "Time (s);Pump (V);Valve;Level (cm)\n" + "".join(
    f"{2 * k};{k % 7},5;{k % 3};{'' if k == 5 else k % 11}\n" for k in range(60)
)


def upload(panel, name, content):
    file = {"name": name, "type": "", "size": len(content), "content": memoryview(content)}
    panel.file.upload.button.value = [file | {"last_modified": datetime.now(UTC)}]
    panel.wait(60)


def test_columns_are_chosen_from_an_upload(press, words):
    panel = wb.panels.DataPanel()
    upload(panel, "log.csv", LOG.encode())
    assert "Level (cm)" in words(panel.file.preview)
    assert "Choose the inputs" in press(panel, panel.file.intake.use)
    for name in ("Level", "Valve", "Pump"):
        panel.file.inputs.menu.value = name
    panel.file.inputs.chips.children[0].click()
    panel.file.outputs.menu.value = "Level"
    press(panel, panel.file.intake.use)
    data = panel.study.data
    assert (data.inputs, data.outputs, data.sample_time) == (("Valve", "Pump"), ("Level",), 2)
    assert data.u[1].tolist() == [1, 1.5]
    assert "gaps in 1 of 60 samples" in words(panel.summary)


def test_reading_options_reach_the_data_and_the_script(press, tmp_path):
    rows = "".join(f"{k % 7 + 1},250;{k % 5 + 1},500\n" for k in range(90))
    (tmp_path / "log.csv").write_text(f"u;y\n{rows}")
    panel = wb.panels.DataPanel()
    panel.file.path.value = str(tmp_path / "log.csv")
    press(panel, panel.file.read)
    panel.file.reading.controls["decimal"].value = "."
    panel.wait(60)
    panel.file.clock.controls["sample_time"].value = "0.5"
    press(panel, panel.file.intake.use)
    assert (panel.study.data.u[0, 0], panel.study.data.sample_time) == (1250, 0.5)
    panel.study.fit(wb.MultiModel(n_models=1, structure="narx"))
    (tmp_path / "script.py").write_text(panel.study.script())
    again = runpy.run_path(str(tmp_path / "script.py"))["data"]
    assert np.array_equal(again.u, panel.study.data.u)
    assert again.sample_time == 0.5


def test_a_bad_file_gives_a_sentence_and_keeps_the_data(bench, press, words):
    panel, before = bench.tab("Data"), bench.study.experiment
    for content in (b"", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), b"Dear all,\nsee you soon.\n"):
        upload(panel, "bad.csv", content)
        assert "sysid-error" in panel.message.value
        assert "unexpected" not in words(panel.message)
    panel.file.path.value = "no such file.csv"
    assert "Cannot open" in press(panel, panel.file.read)
    upload(panel, "log.csv", ("u,y\n" + "1,2\n2,3\n" * 30 + "3,1.2.3\n4,5\n").encode())
    assert 'row 62 ("1.2.3")' in press(panel, panel.file.intake.use)
    assert bench.study.experiment is before


def test_the_upload_states_its_limit_and_can_be_renewed(monkeypatch, words):
    monkeypatch.delenv(UPLOAD_LIMIT, raising=False)
    plain = Upload(print)
    stuck = plain.button
    plain.reset.click()
    assert plain.button is not stuck
    assert "10 MB" in words(plain.children[-1])
    monkeypatch.setenv(UPLOAD_LIMIT, "250")
    assert "250 MB" in words(Upload(print).children[-1])


def test_a_generated_experiment_is_the_plants_response(press):
    panel = wb.panels.DataPanel()
    panel.signal.value = "prbs"
    panel.signal_forms["prbs"].controls["hold"].value = "8"
    panel.drive.controls["n"].value = 200
    press(panel, panel.generate.use)
    expected = wb.examples.tanks.drive("prbs", 200, hold=8, noise_db=30)
    assert np.array_equal(panel.study.data.y, expected.y)


def test_the_split_and_the_step(bench, words):
    panel = bench.tab("Data")
    panel.share.value = 50
    panel.wait(60)
    panel.step.value = "8"
    panel.wait(60)
    assert (len(bench.study.train), bench.study.data.sample_time) == (75, 8)
    panel.step.value = "-1"
    panel.wait(60)
    assert "above 0" in words(panel.message)
    assert panel.step.box.value == "8"


def test_a_dataset_of_the_notebook_is_offered_by_name(monkeypatch, press):
    from types import SimpleNamespace

    hooks = []
    events = SimpleNamespace(register=lambda _, hook: hooks.append(hook))
    shell = SimpleNamespace(user_ns={}, events=events)
    monkeypatch.setattr(panel_module, "get_ipython", lambda: shell)
    panel = wb.panels.DataPanel()
    shell.user_ns["furnace"] = furnace = wb.examples.gas_furnace()
    hooks[0](None)
    press(panel, panel.take.use)
    assert panel.study.data is furnace
    assert wb.Workbench(furnace).study.experiment.recordings[0].origin.name == "furnace"


def test_other_columns_of_the_file_can_be_the_test(press, words):
    rows = np.random.default_rng(0).integers(0, 99, (40, 4))
    text = "uEst,uVal,yEst,yVal\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    panel = wb.panels.DataPanel()
    upload(panel, "log.csv", text.encode())
    assert panel.file.intake.children[1].layout.display == "none"
    panel.file.inputs.value, panel.file.outputs.value = ("uEst",), ("yEst",)
    press(panel, panel.file.intake.use)
    assert "repeats the training samples" in press(panel, panel.file.intake.test)
    panel.file.inputs.value, panel.file.outputs.value = ("uVal",), ("yVal",)
    assert "test data are ready" in press(panel, panel.file.intake.test)
    assert np.array_equal(panel.study.train.y[:, 0], rows[:, 2])
    assert np.array_equal(panel.study.test.y[:, 0], rows[:, 3])
    assert np.array_equal(panel.picture.value.strips[0].series[0].values, rows[:, 3])
    press(panel, panel.rejoin)
    assert len(panel.study.test) == 12
    assert panel.records.table.layout.display == "none"


def test_irregular_times_are_resampled_by_one_button(press):
    time = np.cumsum(np.tile([2, 2, 2, 0.7, 3.1], 20))
    panel = wb.panels.DataPanel(wb.Dataset(np.sin(time), np.cos(time), time=time))
    assert panel.regularise.description == "Resample to 2, the usual step"
    press(panel, panel.regularise)
    assert panel.study.data.sample_time == 2
    assert panel.regularise.layout.display == "none"


def test_a_guess_at_the_columns_is_stated_and_none_is_made_for_variables(words, tmp_path):
    u, y = np.random.default_rng(0).normal(size=(2, 30))
    np.savez(tmp_path / "log.npz", V2=y, V1=u)
    panel = wb.panels.DataPanel()
    upload(panel, "log.npz", (tmp_path / "log.npz").read_bytes())
    assert panel.file.inputs.value == panel.file.outputs.value == ()
    upload(panel, "log.csv", ("a,b\n" + "1,2\n3,1\n" * 9).encode())
    assert 'Check that "a" drives "b"' in words(panel.message)
    upload(panel, "log.txt", "".join(f"{k}.5 {k % 2} {k % 3}\n" for k in range(20)).encode())
    assert 'If "column 0" is the clock' in words(panel.message)


def test_the_clock_follows_the_chosen_output_and_doubts_are_warnings(press, words):
    u, y = np.random.default_rng(0).normal(size=(2, 40))
    runs = {
        name: {"t": step * np.arange(40), "u": u, "y": y} for name, step in (("a", 1), ("b", 4000))
    }
    savemat(file := io.BytesIO(), runs)
    panel = wb.panels.DataPanel()
    upload(panel, "runs.mat", file.getvalue())
    panel.file.inputs.value, panel.file.outputs.value = ("b.u",), ("b.y",)
    press(panel, panel.file.intake.use)
    assert "Set time_unit under Reading options" in words(panel.summary)
    panel.file.clock.controls["time_unit"].value = "us"
    press(panel, panel.file.intake.use)
    assert "every 4000 us" in words(panel.summary)


def test_a_column_of_text_is_offered_or_quoted(words):
    rows = (
        f"{k % 3},{'ERR' if k < 20 else k},{'open' if k % 2 else 'closed'},{k % 7}"
        for k in range(60)
    )
    panel = wb.panels.DataPanel()
    upload(panel, "log.csv", "\n".join(["u,flow,valve,y", *rows]).encode())
    assert [name for _, name in panel.file.inputs.menu.options[1:]] == ["u", "flow", "y"]
    assert words(panel.file.unoffered).endswith('Column "valve" has text in row 2 ("closed").')


def test_a_second_file_of_the_same_name_keeps_its_own_clock(press):
    panel = wb.panels.DataPanel()
    upload(panel, "log.csv", ("u,y\n" + "".join(f"{k % 3},{k % 7}\n" for k in range(60))).encode())
    panel.file.clock.controls["sample_time"].value = "0.5"
    press(panel, panel.file.intake.use)
    timed = "time,u,y\n" + "".join(f"{3 * k},{k % 3},{k % 5}\n" for k in range(60))
    upload(panel, "log.csv", timed.encode())
    press(panel, panel.file.intake.use)
    assert panel.study.data.sample_time == 3
    panel.step.value = "6"
    panel.wait(60)
    press(panel, panel.file.intake.use)
    assert (panel.study.data.sample_time, panel.step.value) == (6, 6)


def test_a_whole_number_field_refuses_a_fraction(bench, press):
    panel = bench.tab("Data")
    panel.drive.controls["n"].value = 200.5
    assert "must be a whole number, not 200.5" in press(panel, panel.generate.use)
    upload(panel, "log.csv", LOG.encode())
    panel.file.reading.controls["header"].value = "1.5"
    panel.wait(60)
    assert "1.5" in panel.message.value and "unexpected" not in panel.message.value
    panel = bench.tab("Model")
    panel.form.controls["seed"].value = 2.7
    assert "must be a whole number, not 2.7" in press(panel, panel.fit)


def test_records_are_added_given_roles_and_removed(bench, press, words):
    panel, study = bench.tab("Data"), bench.study
    panel.drive.controls["n"].value, panel.drive.controls["seed"].value = 100, 1
    press(panel, panel.generate.train)
    assert panel.records.shown.value == 1
    panel.records.role.value = "test"
    panel.wait(60)
    assert (len(study.train), len(study.test)) == (300, 100)
    panel.records.remover.menu.value = 0
    assert "nothing to train on" in press(panel, panel.records.remover.button)
    panel.records.remover.menu.value = 1
    press(panel, panel.records.remover.button)
    assert len(study.test) == 90
    press(panel, panel.undo)
    assert len(study.test) == 100
    assert "in place of 2 records" in press(panel, panel.load.use)
