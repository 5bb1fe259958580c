"""Controls made from declared settings, so that a new plugin needs no panel code."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import ipywidgets as w

from sysid_workbench.panels.parts import Picker, field, folded, hint, offer, show, styled, warning
from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.settings import Setting, settings_of, summary_of
from sysid_workbench.study import Experiment, markup
from sysid_workbench.study.equations import SETTING
from sysid_workbench.study.settings import Choice, Draft, parts, read_value, write_value

_LIMITS = {"at_least": "≥", "above": ">", "at_most": "≤", "below": "<"}
_EXAMPLES = {
    "memberships": "y = [0, 5, 10], 3; u = …",
    "labels": "level = 'low', 'high'",
    "landmarks": "FULL = 10; TOP = 4",
    "constants": "k = 0.5",
    "guesses": "FULL = 10",
    "bounds": "k = 0.1, 2",
    "at_rest": "unknown",
    "delay": "unknown",
    "gain_sign": "unknown",
}


class Form(w.VBox):  # type: ignore[misc]
    """A control for each setting, with the advanced ones folded away.

    Each edit hands `changed` the whole draft. `controls` holds the widgets by the settings' names.
    """

    def __init__(
        self,
        settings: Mapping[str, Setting],
        changed: Callable[[Draft], None] = lambda draft: None,
        family: str | None = None,
        fold: bool = True,
    ) -> None:
        self.draft: Draft = {}
        self.controls: dict[str, Any] = {}
        self._settings, self._changed, self._showing = settings, changed, False
        self._fields: dict[str, _Field] = {}
        plain: list[Any] = []
        advanced: list[Any] = []
        for name, declared in settings.items():
            kind = _PartField if family and name in KINDS else _field_for(name, declared)
            self._fields[name] = each = kind(name, declared, self._edit, family or "")
            self.controls[name] = styled(each.control, f"set-{name}")
            (advanced if declared.advanced and fold else plain).append(each.widget)
        self._unsuited: list[str] = []
        self._notice, self.reset = (
            w.HTML(),
            styled(w.Button(description="Use the default"), "default"),
        )
        self.reset.on_click(lambda _: self._replace(dict.fromkeys(self._unsuited)))
        self._outdated = w.VBox([self._notice, self.reset])
        super().__init__(
            [self._outdated, *plain, *([folded("Advanced", *advanced)] if advanced else [])]
        )
        self.show({})

    def show(self, draft: Draft, experiment: Experiment | None = None) -> None:
        """Set the controls, without calling `changed`."""
        self.draft, self._showing = draft, True
        self._unsuited = [
            n for n, f in self._fields.items() if n in draft and not f.holds(draft[n])
        ]
        try:
            for name, each in self._fields.items():
                default = self._settings[name].default
                each.show(
                    default if name in self._unsuited else draft.get(name, default), experiment
                )
        finally:
            self._showing = False
        notices = (f"{name} can no longer be {draft[name]!r}." for name in self._unsuited)
        self._notice.value = warning(*notices)
        show(self._outdated, self._unsuited)

    def inner(self, name: str) -> "Form":
        """The form of the plugin that is chosen for a setting."""
        part = self._fields[name]
        assert isinstance(part, _PartField)
        return part.form

    def _edit(self, name: str, value: Any) -> None:
        if not self._showing:
            self._replace({name: value})

    def _replace(self, values: Draft) -> None:
        """None stands for the default."""
        others = {name: each for name, each in self.draft.items() if name not in values}
        self.draft = others | {name: each for name, each in values.items() if each is not None}
        self._changed(self.draft)


def some_settings(owner: type, names: Sequence[str]) -> dict[str, Setting]:
    declared = settings_of(owner)
    return {name: declared[name] for name in names}


class _Field:
    """A setting whose value is its control's."""

    def __init__(
        self, name: str, declared: Setting, edit: Callable[[str, Any], None], family: str
    ) -> None:
        self.name, self.declared, self.edit, self.family = name, declared, edit, family
        self.control = self.make()
        self.control.observe(lambda change: edit(name, self.read(change.new)), "value")
        limits = ", ".join(
            f"{sign} {at:g}"
            for key, sign in _LIMITS.items()
            if (at := getattr(declared, key)) is not None
        )
        self.widget = self.frame(declared.help + (f" ({limits})" if limits else ""))

    def make(self) -> Any:
        if self.declared.choices:
            return w.Dropdown(
                options=[
                    ("automatic" if each is None else str(each), each)
                    for each in self.declared.choices
                ]
            )
        if self.declared.type is bool:
            return w.Checkbox(indent=False)
        if self.declared.type is str:
            return w.Text(continuous_update=False)
        # The browser's field for whole numbers would cut 2.7 to 2 without a word.
        return w.FloatText(continuous_update=False, step=1 if self.declared.type is int else None)

    def frame(self, help: str) -> Any:
        return field(self.name, self.control, help)

    def read(self, value: Any) -> Any:
        return int(value) if self.declared.type is int and float(value).is_integer() else value

    def holds(self, value: Any) -> bool:
        """False for a value from before the plugin was registered again, with another setting."""
        if self.declared.choices:
            return value in self.declared.choices
        kinds: dict[type | None, Any] = {bool: bool, str: str, None: object}
        return isinstance(value, kinds.get(self.declared.type, Real))

    def show(self, value: Any, experiment: Experiment | None) -> None:
        if self.declared.choices:  # By its place, since None is a list's word for no selection.
            self.control.index = self.declared.choices.index(value)
        else:
            self.control.value = value


class _TypedField(_Field):
    """A setting of no fixed type, such as one lag or a list of them."""

    def make(self) -> Any:
        return w.Text(continuous_update=False, placeholder=_EXAMPLES.get(self.name, "automatic"))

    def read(self, value: Any) -> Any:
        return read_value(value)

    def show(self, value: Any, experiment: Experiment | None) -> None:
        if read_value(self.control.value) != value:
            self.control.value = write_value(value)


class _EquationsField(_Field):
    def make(self) -> Any:
        prompt = "Type the equations here or under Qualitative: it is one text."
        return w.Textarea(rows=9, placeholder=prompt)

    def frame(self, help: str) -> Any:
        return styled(w.VBox([w.HTML(self.name), self.control, hint(help)]), "field")

    def show(self, value: Any, experiment: Experiment | None) -> None:
        self.control.value = value or ""


class _VariablesField(_Field):
    def make(self) -> Any:
        return Picker("add a variable…")

    def read(self, value: Any) -> Any:
        return value or None

    def show(self, value: Any, experiment: Experiment | None) -> None:
        self.control.offer(experiment.variables(self.name == "cluster_on") if experiment else ())
        self.control.value = tuple(value or ())


class _PartField(_Field):
    """A plugin from the registry, above the form of its own settings."""

    form: Form

    def make(self) -> Any:
        self._forms: dict[type, Form] = {}
        self._about, self._nested = w.HTML(), styled(w.VBox(), "nested")
        return w.Dropdown()

    def frame(self, help: str) -> Any:
        return w.VBox([field(self.name, self.control), self._about, self._nested])

    def read(self, value: Any) -> Any:
        return Choice(value) if value else None

    def show(self, value: Any, experiment: Experiment | None) -> None:
        choice = value if isinstance(value, Choice) else Choice(value or "")
        classes = parts(self.name, self.family)
        automatic = [("automatic", "")] if self.declared.default is None else []
        missing = (
            [(f"{choice.name} (missing)", choice.name)] if choice.name not in [*classes, ""] else []
        )
        offer(self.control, [*automatic, *classes, *missing], choice.name)
        cls = classes.get(choice.name)
        summary = summary_of(cls) if cls else ""
        self._about.value = markup.tag("p", summary or self.declared.help, "sysid-help")
        self.control.tooltip = self.declared.help
        show(self._nested, cls)
        if cls:
            if cls not in self._forms:
                self._forms[cls] = Form(
                    settings_of(cls), lambda draft: self.edit(self.name, Choice(choice.name, draft))
                )
            self.form = self._forms[cls]
            self.form.show(choice.settings, experiment)
            self._nested.children = [self.form]


def _field_for(name: str, declared: Setting) -> type[_Field]:
    if declared.type or declared.choices:
        return _Field
    special = {SETTING: _EquationsField, "index_on": _VariablesField, "cluster_on": _VariablesField}
    return special.get(name, _TypedField)
