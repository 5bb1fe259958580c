"""Handling a dated log, and each way in which work could be lost, in both front ends."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.slow
BENCH = "import sysid_workbench as wb\nwb.Workbench()"
TAG = "Site4.Building12.TankFarm.LowerTank.LevelTransmitter.Value_PV"
TYPED = f"variable pump, '{TAG}'\nconstant a, b: 0 inf\nd('{TAG}') = a*pump - b*'{TAG}'"


@pytest.fixture(autouse=True)
def bare_notebooks(write_start):
    write_start(BENCH)
    write_start(BENCH, name="second")
    write_start(BENCH, name="third")


def write_log(path, seed=0):
    """The simulated tanks, a sample a minute for ten hours from midnight, with one gap."""
    run = wb.examples.tanks.drive(n=601, noise_db=35, seed=seed)
    time = pd.date_range("2024-03-01", periods=601, freq="min")
    level = np.where(np.arange(601) == 100, np.nan, run.y[:, 0])
    pd.DataFrame({"time": time, "pump": run.u[:, 0], TAG: level}).to_csv(path, index=False)
    return path


def fit(screen, n_models):
    screen.tab("Model")
    screen.type("set-n_models", str(n_models))
    screen.press("fit")
    screen.sees("result", f"{n_models} linear local models")


def test_a_log_is_explored_cut_up_and_controlled(launch, command, tmp_path, expect):
    with launch(command) as screen:
        screen.use_file(write_log(tmp_path / "log.csv"))
        screen.sees("key", "gap")
        screen.sees("graph", re.compile("00:00Mar 1, 2024.*06:00"))  # In any time zone.
        screen.drag(0.4, 0.6)
        screen.sees("graph", "04:30")
        expect(screen.find("whole")).to_be_enabled()
        screen.find("graph", ".nsewdrag").hover(force=True)
        level = pd.read_csv(tmp_path / "log.csv")[TAG][300]
        expect(screen.find("graph", ".hoverlayer")).to_contain_text(f"05:00{level:.6g}")
        screen.find("graph", ".nsewdrag").dblclick(force=True)
        expect(screen.find("whole")).to_be_disabled()

        for role, span, result in (
            ("leave out", (0.3, 0.4), r"(59|6[01]) are left out"),
            ("test on", (0.6, 0.8), r"train, and 1(19|2[01]) test"),
        ):
            screen.toggle("drag", role)
            graph = screen.find("graph").element_handle()
            screen.page.wait_for_function("graph => graph.layout.dragmode == 'select'", arg=graph)
            screen.drag(*span)
            screen.sees("side", re.compile(result))
        screen.use_file(write_log(tmp_path / "more.csv", seed=1), "use-train")
        screen.sees("records", "2. more.csv601")
        fit(screen, 2)
        screen.sees("picture", "Model 1: RMSE")
        screen.sees("graph", "07:00")

        screen.page.set_viewport_size({"width": 800, "height": 1000})
        screen.tab("Control")
        screen.press("design")
        screen.sees("picture", "setpoint")
        for title in ("Data", "Model", "Validate", "Compare", "Control", "Export"):
            screen.tab(title)
            screen.page.wait_for_function(
                "panel => panel.scrollWidth <= panel.clientWidth + 1",
                arg=screen.panel.element_handle(),
            )


def test_no_work_is_lost(launch, command, tmp_path, expect):
    path = tmp_path / "study.json"

    def header(screen):
        return expect(screen.page.locator(".sysid-header"))

    def file(screen, button, answer):
        screen.tab("Export")
        screen.type("path", str(path))
        screen.press(button)
        screen.sees("message", answer)

    with launch(command) as first:
        first.use_file(write_log(tmp_path / "log.csv"))
        fit(first, 2)
        fit(first, 3)
        first.tab("Compare")
        first.sees("standings", "Model 2")
        first.panel.get_by_role("button", name="Remove", exact=True).dblclick()
        first.sees("undo", "Undo removing Model 2")
        first.press("undo")
        header(first).to_contain_text("2 models")
        expect(first.panel.locator(".sysid-undo")).to_be_hidden()
        file(first, "save", "is saved")
        expect(first.page.locator(".sysid-sign")).to_have_text("Saved as study.json")

        second = first.second_page()  # It has work of its own when it opens the study.
        second.use_file(write_log(tmp_path / "other.csv", seed=1))
        second.tab("Qualitative")
        second.type("equations", TYPED)
        file(second, "open", "The study is open")
        second.tab("Data")
        second.sees("earlier-data", "other.csv")
        second.tab("Model")
        second.toggle("family", "Grey box")
        expect(second.find("set-qde", "textarea")).to_have_value(TYPED)
        second.type("set-qde", edited := f"{TYPED}\n# Edited under Model.")
        second.tab("Qualitative")
        second.press("fit-grey")
        second.sees("details", "Model 3: grey box")
        expect(second.find("equations", "textarea")).to_have_value(edited)

        for screen, limit in ((first, "7"), (second, "8")):  # Each has a PID for Model 1.
            screen.tab("Control")
            screen.find("models", "select").select_option(index=0)
            screen.type("high", limit)
            screen.press("design")
            screen.sees("result", f"to {limit}.")
        fit(first, 4)
        file(first, "save", "is saved")
        file(second, "save", "saved from elsewhere")
        file(second, "open", "joined yours on Model 1")
        file(second, "save", "is saved")
        saved = wb.Study().open(path)
        assert [each.model.n_models for each in saved.fits] == [2, 3, 0, 4]
        assert saved.equations == edited
        limits = [each.recipe.limits["pump"][1] for each in saved.fits[0].controllers.values()]
        assert limits == [8, 7]


def test_a_study_is_offered_again_after_a_crash_and_a_reload(launch, command, tmp_path, expect):
    def kept():
        expect(screen.page.locator(".sysid-sign")).to_contain_text("a copy is kept")

    def restore(models):
        expect(screen.page.locator(".sysid-offer")).to_contain_text(f"log.csv, with {models}")
        screen.page.locator(".sysid-restore").click()
        expect(screen.page.locator(".sysid-header")).to_contain_text(models)
        kept()

    with launch(command) as screen:
        screen.use_file(write_log(tmp_path / "log.csv"))
        fit(screen, 2)
        kept()
        (kernel,) = kernels_of(screen.server)
        expect(screen.page.locator(".sysid-stopped")).to_be_hidden()
        screen.page.set_viewport_size({"width": 1280, "height": 600})
        screen.find("axis").scroll_into_view_if_needed()  # Far from the top of the workbench.
        os.kill(kernel, signal.SIGKILL)
        expect(screen.page.locator(".sysid-stopped")).to_be_in_viewport()
        screen = screen.second_page()
        restore("1 model")
        fit(screen, 3)
        kept()
        screen.page.reload()
        screen.start()
        restore("2 models")
        screen.tab("Compare")
        screen.sees("standings", re.compile("(?=.*Model 1)(?=.*Model 2)"))
        screen.find("graph", ".scatterlayer path").wait_for()

        other = screen.second_page("third")
        expect(other.page.locator(".sysid-elsewhere")).to_contain_text("log.csv, with 2 models")
        expect(other.page.locator(".sysid-offer")).to_be_hidden()
        screen.page.close(run_before_unload=True)
        for _ in range(200):  # The list is read again whenever the page gets the focus.
            other.page.evaluate("window.dispatchEvent(new Event('focus'))")
            if other.page.locator(".sysid-offer").is_visible():
                break
            other.page.wait_for_timeout(200)
        screen = other
        restore("2 models")
        expect(screen.page.locator(".sysid-unreachable")).to_be_hidden()
        screen.server.terminate()
        notices = screen.page.locator(".sysid-unreachable, .sysid-stopped")
        expect(notices.locator("visible=true")).to_have_count(1)


def test_the_tabs_work_after_a_reload_far_down_a_notebook(launch, write_start):
    write_start(*["$a$"] * 150, BENCH)  # Its cell then comes to the page after the widgets do.
    with launch("lab") as screen:
        screen.tab("Data")
        screen.page.locator(".jp-Cell").first.click()
        screen.page.evaluate("window.jupyterapp.commands.execute('docmanager:save')")
        screen.page.reload()
        screen.tab("Export")
        screen.press("save")
        screen.sees("message", "is saved")


def kernels_of(server):
    """The processes that this test's own server has started."""
    lists = Path(f"/proc/{server.pid}/task").glob("*/children")
    children = [pid for each in lists for pid in each.read_text().split()]
    return [int(p) for p in children if b"ipykernel" in Path(f"/proc/{p}/cmdline").read_bytes()]


def test_the_lab_leads_from_connect_to_a_closed_loop(launch):
    with launch("app") as screen:
        screen.tab("Lab")
        screen.type("pace", "100")
        screen.press("connect")
        for pump, level in (("3", r"1\.[45]"), ("6", r"(5\.9|6\.0)"), ("4", r"2\.[67]")):
            screen.type("input", pump)
            screen.sees("result", re.compile(rf"Manual. level \(cm\): {level}"))
        screen.press("keep")
        screen.press("to-summary")
        screen.arrives_at("Summary")
        screen.find("card").wait_for()
        screen.tab("Control")
        screen.press("design")
        screen.sees("result", "pump holds level")
        screen.tab("Lab")
        screen.press("automatic")
        screen.type("setpoint", "5")
        screen.sees("result", re.compile(r"Automatic. level \(cm\): (4\.9|5\.0)"))
        screen.sees("picture", "the model's forecast")
        screen.press("stop")
        screen.sees("result", "The safe input was written: pump = 5")
