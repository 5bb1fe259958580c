import re
import threading
from base64 import b64decode

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.study.views import FitView

QUICK = wb.MultiModel(structure="narx")
RESIDUAL = wb.MultiModel(structure="narx", validity="simple")


def test_every_view_shows_a_picture_or_a_sentence(bench, words):
    bench.study.fit(RESIDUAL)
    panel = bench.tab("Validate")
    assert "1-step prediction on the simulated test data" in words(panel.text)
    for _, view in panel.view.options:
        panel.view.value = view
        panel.wait(60)
        assert "sysid-intro" in panel.message.value
        assert panel.picture.layout.display is None or words(panel.details)
    for view, text in (("Regime table", "share of the data"), ("Equations", "level[k] = ")):
        panel.view.value = view
        panel.wait(60)
        assert text in words(panel.details)
    bench.study.fit(QUICK)
    assert panel.run.label == "free run"
    panel.wait(60)


def test_the_table_follows_the_run_and_the_part(bench, words):
    model = bench.study.fit(QUICK).model
    panel = bench.tab("Validate")
    panel.run.value, panel.part.value = 10, "train"
    panel.wait(60)
    rmse = model.validate(bench.study.train, 10).errors(10).rmse[0]
    assert f"10-step predictionmodel{rmse:.4g}" in words(panel.details)
    assert "flatter" in words(panel.details)


def test_comparing_sorts_and_marks_earlier_data(bench, press, words):
    study = bench.study
    study.fit(wb.MultiModel(na=1, nb=1, n_models=1))
    study.fit(RESIDUAL)
    study.fit(wb.MultiModel(n_models=3))
    panel = bench.tab("Compare")
    panel.wait(60)

    def listed():
        return re.findall(r"Model \d|linear ARX", words(panel.table))

    assert listed() == ["Model 3", "linear ARX", "Model 1", "Model 2"]
    panel.order.value = "number"
    assert listed() == ["linear ARX", "Model 1", "Model 2", "Model 3"]
    press(panel, panel.remove)
    assert "Model 3" not in listed()
    study.split(0.5)
    assert listed() == []
    assert "earlier data" in words(panel.earlier)
    assert "have changed" in words(bench.tab("Export").text)


def linked(panel, name):
    return b64decode(re.search(r'base64,([^"]*)', panel.links[name].value)[1])


def test_downloads_hold_the_chosen_model(bench, press, tmp_path):
    first = bench.study.fit(QUICK)
    panel = bench.tab("Export")
    for name in ("model.json", "model.c"):
        press(panel, panel.buttons[name])
    (tmp_path / "model.json").write_bytes(linked(panel, "model.json"))
    u = bench.study.test.u
    assert np.array_equal(wb.load(tmp_path / "model.json").simulate(u), first.model.simulate(u))
    assert linked(panel, "model.c").decode() == first.model.c_source("model")
    bench.study.fit(RESIDUAL)
    assert not any(link.value for link in panel.links.values())


def test_saving_never_replaces_another_file(bench, press, tmp_path):
    bench.study.fit(QUICK)
    panel, other = bench.tab("Export"), tmp_path / "log.csv"
    other.write_text("precious")
    panel.path.value = str(other)
    assert "exists" in press(panel, panel.save)
    assert "damaged" in press(panel, panel.reopen)
    assert "exists" in press(panel, panel.save)
    assert other.read_text() == "precious"
    panel.path.value = str(tmp_path / "study.json")
    assert "is saved" in press(panel, panel.save)
    assert "is saved" in press(panel, panel.save)

    fresh = wb.panels.ExportPanel()
    fresh.path.value = panel.path.value
    press(fresh, fresh.reopen)
    assert fresh.text.value == panel.text.value


@pytest.mark.slow
def test_two_outputs_in_every_panel(coupled, press):
    bench = wb.Workbench(coupled())
    for title, button in (("Regimes", "find"), ("Orders", "estimate"), ("Model", "fit")):
        panel = bench.tab(title)
        press(panel, getattr(panel, button))
        assert "sysid-error" not in panel.message.value
    panel = bench.tab("Compare")
    panel.wait(60)
    panel.output.value = 1
    assert "y2, on 120 test samples" in panel.table.value
    assert bench.study.report().count("residuals-") == 2


def test_a_double_click_removes_one_model_and_undo_brings_it_back(bench, press):
    fits = bench.study.fit(QUICK), bench.study.fit(RESIDUAL)
    panel = bench.tab("Compare")
    press(panel, panel.remove)
    press(panel, panel.remove)
    assert bench.study.fits == fits[:1] and panel.undo.description == "Undo removing Model 2"
    press(panel, panel.undo)
    assert bench.study.fits == fits


def test_the_saved_sign_and_the_links_last_only_until_the_study_changes(
    bench, press, words, tmp_path
):
    assert not bench.header.sign.value
    first, _ = bench.study.fit(QUICK), bench.study.fit(RESIDUAL)
    panel = bench.tab("Export")
    press(panel, panel.buttons["reproduce.py"])
    panel.path.value = str(tmp_path / "study.json")
    assert "is saved" in press(panel, panel.save)
    assert words(bench.header.sign) == "Saved as study.json" and panel.links["reproduce.py"].value
    bench.study.remove(first)
    assert "saved" not in words(panel.message) and "Unsaved changes" in words(bench.header.sign)
    assert not any(link.value for link in panel.links.values())


def test_a_cancelled_view_leaves_nothing_of_the_one_before(bench, press, monkeypatch):
    first, _ = bench.study.fit(QUICK), bench.study.fit(RESIDUAL)
    panel, release = bench.tab("Validate"), threading.Event()
    panel.wait(60)
    with monkeypatch.context() as patch:
        patch.setattr(FitView, "outputs", lambda self: release.wait(60) and "")
        bench.study.choose(first)
        panel.job.stop.click()
        release.set()
    assert (panel.picture.value, panel.details.value) == (None, "")
    assert panel.again.layout.display is None
    press(panel, panel.again)
    assert panel.picture.value.strips[0].series[1].name == "Model 1"
    assert panel.again.layout.display == "none"


def test_a_fuzzy_model_shows_its_validities(bench):
    model = bench.study.fit(wb.FuzzyModel(rule_builder="grid", na=1, nb=1, tuning="none")).model
    panel = bench.tab("Validate")
    panel.view.value = "Validities"
    panel.wait(60)
    assert len(panel.picture.value.strips[1].series) == min(len(model.rules()), 12)


def on_page(bench, shown):
    """What a page reports when it comes or goes."""
    bench.header.presence.receive({"view": 1, "shown": shown})
    bench.header.autosave.wait()


def working(folder):
    bench = wb.Workbench(autosave=folder)
    bench.study.use_example("gas_furnace")
    bench.header.autosave.wait()
    return bench


def test_an_unsaved_study_is_offered_until_it_is_restored_or_discarded(words, tmp_path):
    on_page(left := working(tmp_path), False)
    assert "a copy is kept" in words(left.header.sign)
    header = wb.Workbench(autosave=tmp_path).header
    header.copies.button.click()
    assert not wb.Workbench(autosave=tmp_path).header.autosave.others()
    header.undo.click()  # Although another page has started since.
    bench = wb.Workbench(autosave=tmp_path)
    bench.header.restore.click()
    assert bench.study.data.name == "Gas furnace"
    on_page(bench, False)
    (last := wb.Workbench(autosave=tmp_path)).header.copies.button.click()
    on_page(last, False)
    wb.Workbench(autosave=tmp_path).header.autosave.wait()
    assert not any(tmp_path.iterdir())


def test_a_study_that_is_open_elsewhere_is_not_called_left_and_keeps_its_copy(tmp_path):
    working(tmp_path)
    header = wb.Workbench(autosave=tmp_path).header
    assert not header.copies.menu.options[1:]
    copy = header.elsewhere.value
    header.take.click()
    header.autosave.wait()
    assert header.study.data.name == "Gas furnace" and copy.contents()


def test_a_page_that_comes_back_has_its_copy(words, tmp_path):
    on_page(bench := working(tmp_path), False)
    early, late = (wb.Workbench(autosave=tmp_path).header for _ in range(2))
    early.copies.button.click()
    on_page(bench, True)
    late.copies.button.click()  # Its list is out of date.
    assert "open in another page" in words(late.problem)
    assert late.elsewhere.value.contents()


def test_a_cancelled_search_shows_its_own_model(bench, words, monkeypatch):
    def cancelled_midway(*arguments, progress, **known):
        def watch(share, text):
            if share > 0.2:
                panel.job.stop.click()
            progress(share, text)

        return wb.identify(*arguments, progress=watch, **known)

    monkeypatch.setattr("sysid_workbench.study.study.identify", cancelled_midway)
    bench.study.fit(QUICK)
    panel = bench.tab("Model")
    panel.search.click()
    panel.wait(120)
    name = bench.study.chosen.name
    assert f"Cancelled. {name} is the best" in words(panel.message)
    assert "has RMSE" in words(panel.text) and name != "Model 1"
    assert panel.picture.value.strips[0].series[1].name == name


def test_a_model_is_not_shown_before_the_sign_knows_of_it(tmp_path):
    bench, seen = wb.Workbench(wb.examples.gas_furnace(), autosave=tmp_path), []
    bench.tab("Model")
    bench.panels["Model"].text.observe(lambda _: seen.append(bench.header.facts.value), "value")
    bench.study.fit(wb.MultiModel(na=2, nb=2, nk=3, n_models=1))
    bench.header.autosave.wait()
    assert seen and "1 model" in seen[0]
