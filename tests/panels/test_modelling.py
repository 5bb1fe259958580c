import threading
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.panels.qualitative import SUGGESTED
from sysid_workbench.study.qualitative import starter
from sysid_workbench.study.settings import Choice
from sysid_workbench.study.views import FitView


@pytest.mark.parametrize("name", wb.plugins("panel"))
def test_a_panel_works_alone_and_without_data(name, press, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel = wb.plugin("panel", name).widget()()
    assert "sysid-intro" in panel.message.value
    for button in panel._actions:
        assert "unexpected" not in press(panel, button)


def test_the_controls_make_the_recipe(bench, press, words):
    panel = bench.tab("Model")
    controls = panel.form.controls
    controls["nb"].value = "3"
    controls["local_model"].value = "polynomial"
    panel.form.inner("local_model").controls["degree"].value = 1
    controls["index_on"].menu.value = "pump[k-2]"
    controls["trainer"].value = "lm"
    assert "Model 1 is ready" in press(panel, panel.fit)
    assert bench.model.recipe == wb.MultiModel(
        nb=3,
        local_model=wb.plugin("local_model", "polynomial", degree=1),
        index_on=["pump[k-2]"],
        trainer="lm",
    )
    assert "not this model's" not in words(panel.text)
    controls["nb"].value = "two"
    assert "not this model's" in words(panel.text)
    assert "nb must be a whole number" in press(panel, panel.fit)
    assert len(bench.study.fits) == 1


def test_every_family_has_controls_with_the_advanced_ones_folded(bench):
    panel = bench.tab("Model")
    for _, family in panel.family.options:
        panel.family.value = family
        assert panel.form.children[-2].titles == ("Advanced",)
        assert panel.form.children[-2].selected_index is None
        assert "sysid-intro" in panel.message.value


def make_plugin(action):
    @wb.register
    @dataclass(frozen=True)
    class Halves:
        """Cuts the first variable at a quantile."""

        kind: ClassVar[str] = "clusterer"
        name: ClassVar[str] = "halves"
        share: float = wb.setting(0.5, above=0.0, below=1.0, help="Where to cut.")

        def partition(self, problem, n_clusters, rng):
            action()
            first = problem.features[:, 0]
            labels = (first > np.quantile(first, self.share)).astype(int)
            return wb.Partition.from_labels(problem.features, labels, n_clusters)


def choose_plugin(bench):
    panel = bench.tab("Model")
    panel.form.controls["clusterer"].value = "halves"
    panel.form.controls["n_models"].value = "2"
    return panel


def test_a_plugin_registered_later_appears_with_its_settings(bench, press, own_registry):
    bench.tab("Model")
    make_plugin(lambda: None)
    panel = choose_plugin(bench)
    share = panel.form.inner("clusterer").controls["share"]
    share.value = 2
    assert "below 1" in press(panel, panel.fit)
    share.value = 0.25
    press(panel, panel.fit)
    assert bench.model.recipe.clusterer.share == 0.25


def test_a_failing_plugin_is_named_on_the_page(bench, press, own_registry):
    make_plugin(lambda: 1 / 0)
    panel = choose_plugin(bench)
    assert 'The clusterer "halves" failed. ZeroDivisionError' in press(panel, panel.fit)
    assert not panel.fit.disabled


def test_cancel_frees_the_page_even_while_a_plugin_blocks(bench, words, own_registry):
    entered, release, workers = threading.Event(), threading.Event(), []
    make_plugin(lambda: (workers.append(threading.current_thread()), entered.set(), release.wait()))
    panel = choose_plugin(bench)
    panel.fit.click()
    assert entered.wait(60)
    assert panel.fit.disabled
    panel.job.stop.click()
    assert "Cancelled" in words(panel.message)
    assert not panel.fit.disabled
    release.set()
    workers[0].join(60)
    assert not workers[0].is_alive()
    assert bench.study.fits == ()


def test_regimes_share_their_settings_and_go_stale(bench, press, words):
    panel = bench.tab("Regimes")
    press(panel, panel.find)
    assert words(panel.text) == "3 clusters of level[k-1], pump[k-1]"
    press(panel, panel.use_validity)
    assert "changed" not in words(panel.text)
    panel.form.controls["n_models"].value = "2"
    assert "changed" in words(panel.text)
    controls = bench.tab("Model").form.controls
    chosen = [controls[name].value for name in ("n_models", "validity", "structure")]
    assert chosen == [2, panel.finding.validities.winner, "noe"]
    assert bench.study.fit().model.can_simulate
    assert {"Regime table", "Regime map"} <= dict(bench.tab("Validate").view.options).keys()


def test_a_residual_model_gets_its_own_view_and_none_that_needs_a_free_run(bench):
    bench.study.fit(wb.MultiModel(validity="simple", structure="narx"))
    panel = bench.tab("Validate")
    assert not {"Step response", "Steady state", "Bode"} & dict(panel.view.options).keys()
    panel.view.value = "Regime now"
    panel.wait(60)
    assert [strip.label for strip in panel.picture.value.strips] == ["level (cm)", "regime"]


def test_adopted_orders_are_those_of_the_fit(bench, press, words):
    panel = bench.tab("Orders")
    panel.estimator.controls["order_estimator"].value = "bic"
    panel.estimator.inner("order_estimator").controls["max_order"].value = 3
    press(panel, panel.estimate)
    press(panel, panel.adopt)
    local = bench.study.fit().model.local_models()
    curves = panel.finding.advice.curves["bic"]
    assert [len(each.poles) for each in local] == [c.order for c in curves]
    bench.study.split(0.5)
    assert "changed" in words(panel.text)


def test_the_recommended_order_comes_with_its_reason_and_can_be_used(bench, press, words):
    panel = bench.tab("Orders")
    assert panel.choice.name == "bic"
    press(panel, panel.estimate)
    advice = panel.finding.advice
    assert f"Order {advice.order} is recommended{advice.reason}" in words(panel.text)
    press(panel, panel.follow)
    draft = bench.study.settings["multimodel"]
    assert (draft["na"], draft["nb"]) == (advice.order, advice.order)


def test_from_equations_to_rules_and_fits(bench, press, words):
    panel = bench.tab("Qualitative")
    panel.equations.value = "variable x\nd(x) = = 1"
    assert "Line 2" in press(panel, panel.simulate)
    panel.example.value = "Bathtub"
    panel.wait(60)
    assert "3 behaviours" in words(panel.text)
    assert "# d(x) = = 1" in panel.equations.value
    assert 'need the variables "pump", "level"' in press(panel, panel.fit_rules)

    panel.example.value = "Your data's channels"
    panel.wait(60)
    panel.view.value, panel.groups.value = "Rules", (1,)
    count = words(panel.details).count("IF ")
    panel.forms["fuzzy"].controls["loops"].value = 2
    press(panel, panel.fit_rules)
    assert len(bench.model.rules()) == count
    assert bench.model.recipe.rule_builder.groups == (1,)

    panel.forms["greybox"].controls["pieces"].value = 1
    press(panel, panel.fit_grey)
    assert len(bench.model.curves()) == 2
    panel.equations.value += "\nvariable z"
    assert "changed" in words(panel.text)


@pytest.mark.slow
def test_the_search_shows_its_candidates_and_leads_to_a_single_model(bench, press, words):
    panel = bench.tab("Model")
    assert "is ready" in press(panel, panel.search)
    assert "linear ARX" in words(panel.search_table)
    assert panel.search_picture.layout.display is None
    export = bench.tab("Export")
    press(export, export.single)
    press(export, export.buttons["model.c"])
    assert "Download model.c" in words(export.links["model.c"])


def test_the_example_equations_of_the_tanks_fit_the_example_data(bench, press):
    panel = bench.tab("Qualitative")
    panel.example.value = "Cascaded tanks"
    panel.wait(60)
    assert panel.reasoning.matches
    bench.study.edit("greybox", {"pieces": 1, "restarts": 1, "iterations": 3})
    assert press(panel, panel.fit_grey).startswith("Model 1")
    assert press(panel, panel.fit_rules).startswith("Model 2")


def test_what_the_user_knows_reaches_the_search_the_script_and_the_file(press, words):
    time = np.arange(120) / 10
    bench = wb.Workbench(wb.Dataset(np.full(120, 2.0), 3 * (1 - np.exp(-time)), time=time))
    panel = bench.tab("Model")
    assert "inputs at rest under “What you know of the plant”" in press(panel, panel.search)
    panel.knowledge.controls["at_rest"].value = "0"
    panel.knowledge.controls["linear"].value = True
    press(panel, panel.search)
    assert "K = 1.5 (" in words(panel.text)
    again = wb.Study().open(bench.study.dumps().encode())
    assert again.knowledge == {"at_rest": 0, "linear": True}
    assert "at_rest=(0.0,), linear=True" in again.script()
    again.use_example("gas_furnace")
    assert not again.knowledge


def test_what_the_user_knows_reaches_the_fit_button(press):
    time = np.arange(120) / 10
    bench = wb.Workbench(wb.Dataset(np.full(120, 2.0), 3 * (1 - np.exp(-time)), time=time))
    panel = bench.tab("Model")
    panel.knowledge.controls["at_rest"].value = "0"
    press(panel, panel.fit)
    assert bench.study.model.gains().iloc[0].value == pytest.approx(1.5, rel=0.01)
    assert (
        "recipe.fit(train, at_rest=(0.0,))"
        in wb.Study().open(bench.study.dumps().encode()).script()
    )


def test_an_unstable_plant_is_judged_by_its_predictions():
    rng, (u, y) = np.random.default_rng(0), np.zeros((2, 400))
    for k in range(1, 400):
        y[k] = 1.2 * y[k - 1] + u[k - 1] + 0.01 * rng.normal()
        u[k] = rng.normal() - 0.9 * y[k]
    study = wb.Study(wb.Dataset(u, y))
    fit = study.search("quick")
    assert fit.verdict()[0].startswith("1-step prediction") and not fit.doubt()
    assert "unstable" in study.report()
    assert "0 of 2" in wb.plots.plot_search(study.search_result).axes[0].get_title()


def test_typed_lags_overrule_adopted_orders_and_clusters_keep_their_numbers(press, words):
    bench = wb.Workbench(wb.examples.load("tanks"))
    bench.study.edit("multimodel", {"na": 1, "nb": 1, "structure": Choice("narx")})
    panel = bench.tab("Orders")
    panel.estimator.controls["order_estimator"].value = "bic"
    press(panel, panel.estimate)
    assert "gets its order from bic" in press(panel, panel.adopt)
    local = bench.study.fit().model.local_models()
    curves = panel.finding.advice.curves["bic"]
    assert [len(each.poles) for each in local] == [c.order for c in curves]
    centres = [each.centre["level[k-1]"] for each in local]
    assert panel.finding.centres["level[k-1]"] == pytest.approx(centres)

    model = bench.tab("Model")
    assert "bic sets the orders" in words(model._problem) and not model.form.controls["na"].value
    model.form.controls["na"].value = model.form.controls["nb"].value = "1"
    press(model, model.fit)
    assert [len(each.poles) for each in bench.model.local_models()] == [1, 1, 1]
    assert "changed" in words(bench.tab("Orders").text)


def test_model_and_qualitative_share_one_text_and_keep_the_rule_settings(bench, press, words):
    text, model = starter(bench.study.data), bench.tab("Model")
    model.family.value = "fuzzy"
    model.form.controls["rule_builder"].value = "qsim"
    model.form.controls["loops"].value = 1
    rules = model.form.inner("rule_builder").controls
    rules["resolve_conflicts"].value, rules["groups"].value = True, "1"
    bench.tab("Qualitative").equations.value = text
    assert press(bench.tab("Model"), model.fit).startswith("Model 1")
    assert rules["qde"].value == text
    rules["qde"].value = text = text + "# Typed under Model.\n"

    panel, settings = bench.tab("Qualitative"), bench.study.settings["fuzzy"]
    assert panel.equations.value == text
    press(panel, panel.fit_rules)
    assert bench.study.settings["fuzzy"] == settings
    assert bench.model.recipe == bench.study.fits[0].model.recipe and len(bench.study.fits) == 2
    bench.tab("Model").family.value = "greybox"
    assert bench.study.recipe().qde == model.form.controls["qde"].value == text


def test_the_suggested_equations_fit_the_tanks_and_the_fit_goes_with_them(bench, press, words):
    data = bench.study.data
    bench.study.use(data.replace(y=np.where(data.time == 40, np.nan, data.y[:, 0])))
    bench.study.edit("greybox", {"restarts": 2})
    panel = bench.tab("Qualitative")
    panel.equations.value = panel.equations.placeholder
    press(panel, panel.simulate)
    press(panel, panel.fit_grey)
    assert bench.study.chosen.validation().errors().fit[0] > 60
    assert "1 row has a gap" in words(panel.details)
    assert FitView(bench.study.chosen).equations().startswith(panel.reasoning.equations)
    panel.example.value = "Bathtub"
    panel.wait(60)
    assert "Fit" not in dict(panel.view.options) and "gap" not in words(panel.details)


@pytest.mark.slow
def test_the_log_tells_that_one_tank_is_too_few(press, words):
    bench = wb.Workbench(wb.examples.tanks.record())
    panel = bench.tab("Qualitative")
    panel.equations.value = panel.equations.placeholder
    press(panel, panel.simulate)
    assert "truncated" not in words(panel.text) and "level may rise" in words(panel.details)
    press(panel, panel.check)
    assert panel.view.value == "Log"
    assert "faster and faster while pump is steady" in words(panel.details)
    assert len(panel.log_check.data) == len(bench.study.experiment.train)
    panel.example.value = "Cascaded tanks"
    panel.wait(60)
    assert "Log" not in dict(panel.view.options)
    press(panel, panel.check)
    assert "nothing that the equations forbid" in words(panel.details)
    bench.study.edit("greybox", {"landmarks": {"FULL": 5}})
    again = wb.Workbench()
    again.study.open(bench.study.dumps().encode())
    panel = again.tab("Qualitative")
    press(panel, panel.check)
    assert "level is above FULL" in words(panel.details)


def test_settings_under_qualitative_leave_the_family_of_model(bench):
    family = bench.study.family
    bench.tab("Qualitative").forms["greybox"].controls["pieces"].value = 3
    assert bench.study.settings["greybox"]["pieces"] == 3
    assert bench.study.family == family != "greybox"


def test_a_plugin_registered_again_with_other_choices_can_be_reset(bench, words, own_registry):
    def register(default, choices):
        @wb.register
        @dataclass(frozen=True)
        class Again(wb.plugins("clusterer")["fcm"]):
            name = "again"
            mode: object = wb.setting(default, choices=choices, help="How.")

    register("a", ("a", "b"))
    panel = bench.tab("Model")
    panel.form.controls["clusterer"].value = "again"
    panel.form.inner("clusterer").controls["mode"].value = "b"
    register("c", ("c", "d"))
    form = bench.tab("Model").form.inner("clusterer")
    assert "sysid-intro" in panel.message.value
    assert words(form._notice) == "mode can no longer be 'b'."
    register(0.5, ())
    form = bench.tab("Model").form.inner("clusterer")
    assert words(form.controls["mode"].problem) == "Mode takes one number, and not “b”."
    form.reset.click()
    assert bench.study.recipe().clusterer.mode == 0.5 and not form._notice.value


def test_labels_typed_as_a_list_are_named(bench, press):
    panel = bench.tab("Model")
    panel.family.value = "fuzzy"
    panel.form.controls["rule_builder"].value = "qsim"
    labels = panel.form.inner("rule_builder").controls["labels"]
    labels.value = "['low', 'high']"
    message = press(panel, panel.fit)
    assert "labels" in message and "AttributeError" not in message
    labels.value = labels.box.placeholder
    assert bench.study.recipe().rule_builder.labels == {"level": ("low", "high")}


@pytest.mark.slow
def test_typed_equations_take_part_in_the_search_on_request(bench, press):
    panel = bench.tab("Model")
    assert panel.equations.layout.display == "none"
    bench.study.write_equations(SUGGESTED)
    panel.equations.value = True
    press(panel, panel.search)
    assert any(fit.model.description.startswith("grey box") for fit in bench.study.fits)
