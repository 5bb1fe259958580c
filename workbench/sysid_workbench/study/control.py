"""A controller as the Control panel and the report show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from sysid_workbench.control.controller import Controller
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.control.simulation import ClosedLoop, closed_loop
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import saving
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.study import markup
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.settings import Choice, Draft, configured

BY_CHANNEL = ("limits", "rates", "disturbances", "outputs")
PLC = "plc"
"""Under this key, a draft holds the arguments of `Controller.settings`."""
TOUR = "tour"
"""And under this one, the setpoints of the trial."""


def for_model(draft: Mapping[str, Any], model: DynamicModel) -> dict[str, Any]:
    """The settings that name channels, without the channels that this model lacks."""
    names, kept = model.inputs + model.outputs, dict[str, Any]()
    for key in BY_CHANNEL:
        given = draft.get(key) or ()
        own = [name for name in given if name in names]
        kept[key] = (
            {name: given[name] for name in own} if isinstance(given, Mapping) else tuple(own)
        ) or None
    return kept


def with_channels(draft: Draft, model: DynamicModel, settings: Draft) -> Draft:
    """The draft with these `settings` for the model's channels, and its own for any others.

    A grey box may have only some of the channels of its data.
    """
    names, edited = model.inputs + model.outputs, dict(draft)
    for key, value in settings.items():
        given = draft.get(key) or ()
        others = [name for name in given if name not in names]
        if isinstance(given, Mapping):
            value = {name: given[name] for name in others} | dict(value or {})
        elif others:
            value = (*others, *(value or (model.outputs if key == "outputs" else ())))
        edited[key] = value or None
    return edited


def with_settings_of(controller: Controller, draft: Draft) -> Draft:
    """The draft, changed so that it describes this controller."""
    recipe, declared = controller.recipe, settings_of(type(controller.recipe))
    own = {name: getattr(recipe, name) for name in declared}
    kept = {name: value for name, value in draft.items() if name not in own or name in BY_CHANNEL}
    by_channel = {name: own.pop(name) for name in BY_CHANNEL}
    given = {
        name: value
        for name, value in own.items()
        if saving.encode(value) != saving.encode(declared[name].default)
    }
    return with_channels(kept | given, controller.model, by_channel)


def control_recipe(choice: Choice, model: DynamicModel) -> ControllerRecipe:
    settings = {**choice.settings, **for_model(choice.settings, model)}
    recipe: ControllerRecipe = configured("controller", Choice(choice.name, settings))
    return recipe


@dataclass(frozen=True, eq=False)
class ControlView:
    controller: Controller
    tour: Draft
    uncertainty: bool = True

    @cached_property
    def run(self) -> ClosedLoop:
        """Steps and a load on the design model, with its noise, and across any `uncertainty`."""
        own = self.controller
        return closed_loop(
            own.model, own, tour=self.tour, noise=own.loop.noise, uncertainty=self.uncertainty
        )

    @property
    def preview(self) -> "ControlView":
        """What can be shown soon: without the other models, unless they have run already."""
        whole = "run" in vars(self) or not self.controller.loop.plausible
        return self if whole else self._nominal

    @cached_property
    def _nominal(self) -> "ControlView":
        return ControlView(self.controller, self.tour, uncertainty=False)

    def cautions(self) -> str:
        """HTML with what the design warned of."""
        return markup.paragraphs(self.controller.notes, "sysid-warning")

    def summary(self) -> str:
        """HTML with the figures of the run, its warnings, and the design."""
        own, run = self.controller, self.run
        settling = f"settling time, {own.loop.time_unit}".rstrip(", ")
        heads = ["output", "overshoot, %", settling, "integrated error"]
        columns = zip(run.overshoot, run.settling_time, run.iae, strict=True)
        rows = [
            [name, *(_with_worst(*pair, bool(run.others)) for pair in zip(row, worst, strict=True))]
            for name, row, worst in zip(own.outputs, columns, run.worst, strict=True)
        ]
        others = f" The worst is of {len(run.others)} other models that the data allow."
        return (
            markup.paragraphs(run.notes, "sysid-warning")
            + markup.table([heads, *rows])
            + markup.tag("p", run.sentences[0] + others * bool(run.others), "sysid-help")
            + markup.tag("h4", "The design")
            + f'<div class="sysid-headline">{markup.paragraphs(own.sentences)}</div>'
        )

    def tables(self, plc: Draft | None = None) -> str:
        """HTML with the figures of each step, any settings for a `plc`, and any margins."""
        own, given, html = self.controller, dict(plc or {}), ""
        form = given.pop("form", "ideal")
        if option(own.tuned, "settings"):
            names = own.model.inputs + own.model.outputs
            given["spans"] = {n: e for n, e in given.get("spans", {}).items() if n in names} or None
            try:
                table = markup.table(_rows(own.settings(form, **given)))
                html = markup.tag("h4", f"Settings, in the {form} form") + table
            except WorkbenchError as error:  # The spans are typed one end at a time.
                html = markup.paragraphs([str(error)], "sysid-warning")
        if option(own.tuned, "margins"):
            title = "Margins at each operating point, and the worst over the model's uncertainty"
            html += markup.folded(title, markup.table(_rows(own.margins())))
        return html + markup.folded("Each step of the trial", markup.table(_rows(self.run.steps)))


def control_view(fit: Fit, controller: Controller, tour: Draft) -> ControlView:
    """The fit remembers the last of each plugin, with its run."""
    key, own = (
        ("control", controller.recipe.name),
        {n: tour[n] for n in controller.outputs if n in tour},
    )
    view: ControlView | None = fit.known.get(key)
    if view is None or view.controller is not controller or view.tour != own:
        fit.known[key] = view = ControlView(controller, own)
    return view


def controller_files(controller: Controller, precision: str = "double") -> dict[str, str]:
    """The texts of the files that hold it, by their names."""
    files = {"controller.json": saving.dumps("controller", controller)}
    if option(controller.tuned, "c_source"):
        files["controller.c"] = controller.c_source(precision=precision)
    return files


def _with_worst(value: float, worst: float, both: bool) -> str:
    own, other = ("unbounded" if each == inf else _text(each) for each in (value, worst))
    return f"{own} (at worst {other})" if both and own else own


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if value != value else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _rows(frame: Any) -> list[list[str]]:
    return [list(frame.columns), *([*map(_text, row)] for row in frame.itertuples(index=False))]
