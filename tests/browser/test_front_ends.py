import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.slow
ODD = "<b>$x$</b> */ =1+1"


def write_log(path, n, name="Level"):
    """A logger's file of the simulated tanks, with 52 bytes in each row."""
    run = wb.examples.tanks.drive(n=n, noise_db=35)
    table = np.column_stack([run.time, run.u, run.y])
    np.savetxt(path, table, "%.10e", ", ", header=f"Time (s),Pump (V),{name} (cm)", comments="")
    return path


def assert_plain(place):
    """The odd name is there letter for letter, neither bold nor typeset."""
    from playwright.sync_api import expect

    expect(place).to_contain_text(ODD)
    assert place.locator("b:has-text('x'), mjx-container, .MathJax").count() == 0


def test_the_whole_job(launch, command, tmp_path, expect):
    large, bad = write_log(tmp_path / "large.csv", 1_000_000), tmp_path / "photo.csv"
    log = write_log(tmp_path / "log.csv", 1000, ODD)
    bad.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    assert large.stat().st_size > 50_000_000

    with launch(command) as screen:
        address = urlsplit(screen.address)
        assert address.hostname == "127.0.0.1"
        without_token = HTTPConnection(address.hostname, address.port, timeout=120)
        without_token.request("GET", address.path)
        assert "/login" in without_token.getresponse().getheader("Location")
        without_token.close()

        screen.use_file(large)
        screen.sees("summary", "1,000,000 samples")
        screen.drag(0.5, 0.6)
        expect(screen.find("whole")).to_be_enabled()
        screen.tab("Model")
        screen.toggle("family", "Neural")
        screen.find("set-layers").wait_for()
        screen.press("fit")
        screen.press("cancel")
        screen.sees("message", "Cancelled")

        screen.use_file(log)
        assert_plain(screen.panel)
        screen.upload(bad)
        screen.sees("error", "not a text table")
        screen.sees("summary", "log.csv: 1,000 samples")

        screen.tab("Regimes")
        screen.press("find")
        assert_plain(screen.find("main"))
        screen.tab("Model")
        screen.toggle("family", "Multimodel")
        screen.type("set-n_models", "2")
        screen.choose("set-validity", "Bells (gaussian)")
        screen.press("fit")
        screen.sees("result", "Model 1: 2 linear local models, gaussian validities")
        assert_plain(screen.find("result"))
        screen.press("search")
        screen.sees("candidates", "linear ARX")

        screen.tab("Compare")
        screen.sees("standings", "Model 1")
        screen.sees("standings", "linear ARX")
        assert_plain(screen.find("standings"))
        screen.toggle("order", "number")
        screen.sees("standings", re.compile("linear ARX.*Model 1.*Model 2"))
        screen.find("picture").wait_for()
        screen.find("models", "select").select_option(index=0)

        screen.tab("Validate")
        screen.sees("details", "2 linear local models, gaussian")
        assert_plain(screen.find("details"))
        shown = [row.split("\t") for row in screen.find("details").inner_text().splitlines()]
        screen.toggle("view", "Equations")
        screen.sees("details", "[k-2]")
        assert_plain(screen.find("equations"))
        assert screen.find("equations", "mfrac").bounding_box()["height"] > 24  # It is typeset.
        screen.find("details", "summary").click()
        assert_plain(screen.find("details", "pre"))

        screen.tab("Control")
        screen.type("high", "8")
        screen.press("design")
        screen.sees("result", "design model itself")
        assert_plain(screen.find("result"))
        assert_plain(screen.find("details"))
        screen.sees("picture", "Closed loop")
        assert_plain(screen.find("key"))
        screen.find("graph", ".scatterlayer path").wait_for()
        screen.tab("Plan")
        screen.type("samples", "60")
        assert screen.download("plan-it", "experiment.csv").read_text("utf-8").count("\n") == 61

        screen.tab("Export")
        model = wb.load(screen.download("get-model-json", "model.json"))
        assert "model_step" in screen.download("get-model-c", "model.c").read_text("utf-8")
        assert "Model 1" in screen.download("get-report-html", "report.html").read_text("utf-8")
        study = wb.Study().open(screen.download("get-study", "study.json"))
        script = screen.download("get-reproduce-py", "reproduce.py").read_text("utf-8")
        assert screen.find("code", "pre").text_content() == script
        assert_plain(screen.panel)
        assert_plain(screen.page.locator(".sysid-header"))

    command = [sys.executable, "-X", "utf8", "-c", script + "model.save('again.json')"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.decode()
    rows = [re.split(" {2,}", line) for line in printed.splitlines() if line.startswith(ODD)]
    rows = [row for row in rows if row[1:]]  # The closed loop's line has no columns.
    assert len(rows) == 4 and "wb.PID(" in script
    assert all(row in shown for row in rows)
    again, u = wb.load(tmp_path / "again.json"), study.test.u
    assert np.array_equal(again.simulate(u), model.simulate(u))
    assert np.array_equal(study.model.simulate(u), model.simulate(u))


def test_the_upload_recovers_from_a_file_past_jupyters_own_limit(
    launch, command, tmp_path, write_start
):
    write_start("import sysid_workbench as wb\nwb.Workbench()")
    with launch(command, stock_limit=True) as screen:
        screen.tab("Data")
        with screen.page.expect_websocket(lambda socket: "/channels" in socket.url):
            screen.upload(write_log(tmp_path / "large.csv", 250_000))  # The server hangs up.
        stuck = screen.panel.locator(".widget-upload").element_handle()
        for _ in range(20):  # A click is lost if it comes before the page has reconnected.
            screen.press("reset")
            screen.page.wait_for_timeout(3000)
            if not stuck.is_visible():
                break
        screen.use_file(write_log(tmp_path / "log.csv", 100))


def test_leaving_the_app_stops_its_kernel(launch):
    with launch("app") as screen:
        screen.tab("Data")
        kernel = screen.page.evaluate(
            "JSON.parse(document.getElementById('jupyter-config-data').textContent).kernelId"
        )
        address = urlsplit(screen.address)._replace(path=f"/api/kernels/{kernel}").geturl()
        assert screen.page.request.get(address).ok
        screen.page.goto("about:blank")
        for _ in range(120):
            if screen.page.request.get(address).status == 404:
                break
            screen.page.wait_for_timeout(500)
        assert screen.page.request.get(address).status == 404


def test_the_start_notebook_is_whole_after_a_reload(launch, expect):
    with launch("lab") as screen:
        page = screen.page
        page.set_viewport_size({"width": 1280, "height": 4200})
        screen.tab("Data")
        page.evaluate("window.jupyterapp.commands.execute('docmanager:save')")
        page.reload()
        screen.tab("Data")
        screen.find("graph", ".scatterlayer path").wait_for()
        expect(page.locator(".jp-Notebook")).to_contain_text("Best of")
        assert not re.search("model not found|Loading widget", page.inner_text(".jp-Notebook"))


def test_cells_keep_names_plain_and_reach_an_open_panel(launch, tmp_path, write_start):
    other = tmp_path / "jupyter" / "data" / "kernels" / "python3"
    other.mkdir(parents=True)
    spec = {"argv": ["another-python", "{connection_file}"], "display_name": "Another"}
    (other / "kernel.json").write_text(json.dumps(spec | {"language": "python"}))
    write_start(
        "import sysid_workbench as wb\n"
        f"data = wb.examples.gas_furnace().replace(outputs=[{ODD!r}], name={ODD!r})\n"
        "model = wb.MultiModel().fit(data)\n"
        "committee = wb.Committee((model, model), model)\n"
        "display(data, model, model.score(data), model.validate(data), model.equations())\n"
        "display(model.local_models(), committee)",
        "wb.panels.RegimesPanel(data)",
        "from dataclasses import dataclass\n"
        "@wb.register\n@dataclass(frozen=True)\n"
        "class Late(wb.plugins('clusterer')['fcm']):\n    name = 'late'",
        "$a^2$",
    )
    with launch("lab") as screen:
        page = screen.page
        page.set_viewport_size({"width": 1280, "height": 3600})
        page.locator(".sysid-set-clusterer option[value*=late]").wait_for(state="attached")
        page.locator(".jp-RenderedMarkdown mjx-container").wait_for()  # MathJax is at work.
        outputs = page.locator(".jp-Cell").first.locator(".jp-RenderedHTML").all()
        assert len(outputs) == 7
        for output in outputs:
            assert_plain(output)


def test_a_plot_comes_even_if_the_page_stalls_as_it_starts(launch, tmp_path, expect):
    with launch("app") as screen:
        screen.tab("Data")
        screen.page.evaluate(  # The next widget's time to start is up at once.
            """() => {
                const usual = AbortSignal.timeout;
                AbortSignal.timeout = () => {
                    const stalled = new AbortController();
                    queueMicrotask(() => stalled.abort());
                    AbortSignal.timeout = usual;
                    window.stalled = true;
                    return stalled.signal;
                };
            }"""
        )
        screen.use_file(write_log(tmp_path / "log.csv", 1000))
        screen.drag(0.5, 0.6)
        expect(screen.find("whole")).to_be_enabled()
        assert screen.page.evaluate("window.stalled")


def write_two_heaters(path):
    """A simulated twin of the classroom's two-heater log, with its idle setpoint columns."""
    from scipy.signal import lfilter

    time = np.arange(600.0)
    first = np.select([time < 10, time < 200, time < 400], [0, 100, 5], 70)
    second = np.select([time < 100, time < 300, time < 500], [0, 50, 80], 10)
    heat = np.column_stack([first, second]) @ [[0.36, 0.08], [0.06, 0.22]]
    for lag in (120, 15):
        heat = lfilter([0, 1 / lag], [1, 1 / lag - 1], heat, axis=0)
    temperatures = 21 + heat + 0.08 * np.random.default_rng(0).standard_normal(heat.shape)
    header = (
        "Time (sec), Heater 1 (%), Heater 2 (%), Temperature 1 (degC), Temperature 2 (degC), "
        "Set Point 1 (degC), Set Point 2 (degC)"
    )
    table = np.column_stack([time, first, second, temperatures, np.full((600, 2), 23)])
    np.savetxt(path, table, delimiter=",", header=header, comments="")
    return path


def test_five_clicks_lead_from_a_two_heater_log_to_a_pid_and_an_mpc(launch, tmp_path):
    with launch("app") as screen:
        screen.arrives_at("Data")
        screen.upload(write_two_heaters(tmp_path / "heaters.txt"))
        screen.sees("message", '"Heater 1", "Heater 2" drive "Temperature 1", "Temperature 2"')
        screen.press("use")
        screen.press("to-summary")
        screen.arrives_at("Summary")
        screen.sees("cards", "Heater 2 → Temperature 2")
        screen.press("to-control")
        screen.arrives_at("Control")
        screen.sees("result", "Heater 2 holds Temperature 2")
        screen.toggle("kind", "MPC")
        screen.sees("result", "samples ahead")
        screen.find("graph", ".scatterlayer path").wait_for()


def test_a_plot_shows_its_lines_while_no_kernel_answers(launch, tmp_path, expect):
    with launch("app") as screen:
        screen.arrives_at("Data")
        screen.page.evaluate("() => { window.sysidPlotly = new Promise(() => {}) }")
        screen.use_file(write_log(tmp_path / "log.csv", 1000))
        expect(screen.panel.locator(".sysid-sketch path")).to_have_count(2)
        assert screen.find("sketch", "path").bounding_box()["height"] > 100
