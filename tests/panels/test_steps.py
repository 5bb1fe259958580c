"""Panels as plugins, and the way through the steps."""

from dataclasses import dataclass

import ipywidgets as w
import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.panels import Panel, paragraphs
from sysid_workbench.registry.loading import registry


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setitem(registry().classes, "panel", dict(registry().classes["panel"]))


def declare(write=lambda study: "", name="notes", step="Explore", title="My notes"):
    class Page(Panel):
        def build(self):
            self.text = w.HTML()
            return [self.text]

        def draw(self):
            self.text.value = write(self.study)

    Page.title = title
    members = {"kind": "panel", "name": name, "step": step, "widget": lambda self: Page}
    return dataclass(frozen=True)(type("Notes", (), members))


def names(study):
    return study.data.outputs if study.experiment else ()


def ticks(bench):
    return [step for step, button in bench.navigation.steps.items() if "✓" in button.description]


def shown(bench):
    return [title for title, panel in bench.panels.items() if panel.active]


def lag(seed=0, n=400):
    """Simulated: a gain of 2, a time constant of 10 and a dead time of 3."""
    rng, pole = np.random.default_rng(seed), np.exp(-0.1)
    u = np.repeat(rng.uniform(0, 10, n // 20), 20)
    y = lfilter([0, 0, 0, 0, 2 * (1 - pole)], [1, -pole], u) + 0.05 * rng.standard_normal(n)
    units = {"u": "V", "y": "cm", "time": "s"}
    return wb.Dataset(u, y, 1.0, inputs=["u"], outputs=["y"], units=units, simulated=True)


def test_next_leads_through_every_step_and_a_step_remembers_its_panel(bench):
    visited = shown(bench)
    while bench.navigation.footer.layout.display != "none":
        bench.navigation.next.click()
        visited += shown(bench)
    assert visited == ["Data", "Frequency", "Model", "Summary", "Control"]
    bench.navigation.tabs.value = "Export"
    bench.navigation.steps["Data"].click()
    bench.navigation.steps["Use"].click()
    assert shown(bench) == ["Export"]
    bench.panels["Frequency"].wait(120)


def test_one_press_gives_a_checked_model_and_another_a_controller(words):
    bench = wb.Workbench(lag())
    assert ticks(bench) == ["Data"]
    bench.panels["Data"].find.click()
    (summary := bench.panels["Summary"]).wait(120)
    assert shown(bench) == ["Summary"] and ticks(bench) == ["Data", "Model", "Check"]
    cells = summary.plant.value.split("<td>")[2:]
    figures = [float(cell.split()[0]) for cell in cells]
    assert figures == pytest.approx([2, 10, 3], rel=0.05) and "cm per V" in cells[0]
    assert "Free run on the simulated test data" in words(summary.certainty)
    assert "Design a controller" in words(summary.next_step)

    summary.control.click()
    (control := bench.panels["Control"]).wait(120)
    control.kind.value = "mpc"
    control.wait(120)
    assert list(bench.study.chosen.controllers) == ["pid", "mpc"] and "Use" in ticks(bench)
    bench.study.split(0.6)
    assert "Model" not in ticks(bench) and "Check" not in ticks(bench)


def test_a_model_that_failed_its_test_says_so_wherever_it_is_used(words):
    bench = wb.Workbench(lag())
    bench.study.fit(wb.MultiModel(nk=30, n_models=1, structure="narx"))
    (summary := bench.tab("Summary")).wait(120)
    assert "Do not rely" in words(summary.next_step) and "Check" not in ticks(bench)
    assert summary.plan.button_style == "primary" and not summary.control.button_style
    for page in (summary.text, bench.tab("Control").doubt, bench.tab("Plan").doubt):
        assert "worse than linear ARX" in words(page)


def test_a_teacher_chooses_the_panels():
    bench = wb.Workbench(lag(), panels=["Validate", "data", "Model"])
    assert list(bench.panels) == ["Data", "Model", "Validate"]
    assert bench.navigation.steps["Model"].description.split() == ["2", "Model"]
    assert bench.navigation.steps["Use"].layout.display == "none"
    assert bench.panels["Data"].find.layout.display == "none"  # It would lead to Summary.
    for panels, message in ((["Oven"], 'No panel is named "Oven"'), ([], "at least one")):
        with pytest.raises(wb.WorkbenchError, match=message):
            wb.Workbench(panels=panels)


def test_an_outside_panel_joins_its_step_even_in_an_open_workbench(bench, words):
    wb.register(declare(lambda study: paragraphs(names(study))))
    assert words(bench.tab("My notes").text) == "level"
    assert bench.navigation.tabs.options[-1][0] == "My notes"
    assert list(bench.panels).index("My notes") == list(bench.panels).index("Model") - 1


@pytest.mark.parametrize(
    ("faulty", "message"),
    [({"step": "Sleep"}, "must be one of Data, Explore"), ({"title": "Data"}, "repeats the title")],
)
def test_a_faulty_panel_is_named_and_the_others_work(faulty, message, words):
    wb.register(declare(**faulty))
    bench = wb.Workbench(lag())
    assert message in words(bench.problem) and len(bench.panels) == len(wb.plugins("panel")) - 1
    assert isinstance(bench.tab("Data"), wb.panels.DataPanel)


@pytest.mark.parametrize(
    ("write", "check"),
    [
        (lambda study: study.data.name, "no data"),
        (lambda study: "".join(names(study)), "text stays text"),
        (lambda study: study.write_equations("") or "", "study unchanged"),
    ],
)
def test_check_plugin_finds_a_panels_faults(write, check):
    with pytest.raises(wb.PluginError, match=f'fails the check "{check}"'):
        wb.check_plugin(declare(write))


@pytest.mark.slow
@pytest.mark.parametrize("name", wb.plugins("panel"))
def test_the_built_in_panels_pass_an_outsiders_checks(name):
    assert "text stays text" in wb.check_plugin(wb.plugin("panel", name)).passed


def test_compare_prefers_the_smaller_of_equals_and_linear_arx_can_be_chosen(press, words):
    bench = wb.Workbench(data := lag())
    small, _ = (bench.study.fit(wb.MultiModel(n_models=1, na=1, nb=nb, nk=4)) for nb in (1, 9))
    (panel := bench.tab("Compare")).wait(120)
    assert "Model 1 is recommended" in words(panel.verdict)
    press(panel, panel.follow)
    assert bench.study.chosen is small

    for _ in range(2):
        press(panel, panel.linear)
    assert [fit.title for fit in bench.study.fits[2:]] == ["Model 3: linear ARX"]
    again = wb.Study().open(bench.study.dumps().encode())
    assert again.chosen.title == "Model 3: linear ARX"
    assert "wb.linear_baseline(train, robust=True)" in again.script()
    arx = wb.linear_baseline(data.split(0.7)[0], robust=True)
    assert np.array_equal(arx.simulate(data.u), again.model.simulate(data.u))


@pytest.mark.parametrize("offset", [0.03, 1.0])
def test_a_test_at_rest_condemns_only_a_model_that_is_far_off(offset):
    rng = np.random.default_rng(0)
    u = np.append(np.repeat(rng.uniform(-1, 1, 30), 20), np.zeros(400))
    y = lfilter([0, 0.2], [1, -0.8], u) + rng.normal(0, 0.01, 1000)
    y[850:] += offset
    study = wb.Workbench(wb.Dataset(u, y)).study
    fit = study.fit(wb.MultiModel(n_models=1, na=1, nb=1, nk=1))
    assert fit.validation().errors(fit.steps).fit[0] < 0
    assert ("worse than a constant" in fit.doubt()) == (offset == 1)
