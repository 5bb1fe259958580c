"""Controls made from declared settings, so that a new plugin needs no panel code."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import ipywidgets as w

from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.parts import Picker, field, folded, hint, offer, show, styled, warning
from sysid_workbench.registry.kinds import KINDS, titled
from sysid_workbench.registry.settings import Setting, settings_of, summary_of
from sysid_workbench.study import Experiment, markup
from sysid_workbench.study.equations import SETTING
from sysid_workbench.study.numbers import SHARE, check_commas
from sysid_workbench.study.settings import Choice, Draft, parts, read_value

_LIMITS = {"at_least": "≥", "above": ">", "at_most": "≤", "below": "<"}
_EXAMPLES = {
    "memberships": "y = [0, 5, 10], 3; u = …",
    "labels": "level = 'low', 'high'",
    "landmarks": "FULL = 10; TOP = 4",
    "constants": "k = 0.5",
    "guesses": "FULL = 10",
    "bounds": "k = 0.1, 2",
    "initial": "soc = 0.95",
    "per_experiment": "R, k",
    "updated": "R, k",
    "at_rest": "unknown",
    "delay": "unknown",
    "gain_sign": "unknown",
}


class Form(w.VBox):  # type: ignore[misc]
    """A control for each setting, with the advanced ones folded away.

    Each edit hands `changed` the whole draft. `controls` holds the widgets by the settings' names.
    `reset` returns them all to their defaults, but for typed equations.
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
        self._notice = w.HTML()
        self.mend = styled(w.Button(description="Use the default"), "default")
        self.mend.on_click(lambda _: self._reset(self._unsuited))
        self._outdated = w.VBox([self._notice, self.mend])
        self.reset = styled(w.Button(description="Reset these settings"), "reset-form")
        self.reset.on_click(lambda _: self._reset(self._edited))
        self._experiment: Experiment | None = None
        rest = [folded("Advanced", *advanced)] if advanced else []
        super().__init__([self._outdated, *plain, *rest, self.reset])
        self.show({})

    def show(self, draft: Draft, experiment: Experiment | None = None) -> None:
        """Set the controls, without calling `changed`."""
        self.draft, self._experiment, self._showing = draft, experiment, True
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
        show(self.reset, self._edited)

    def inner(self, name: str) -> "Form":
        """The form of the plugin that is chosen for a setting."""
        part = self._fields[name]
        assert isinstance(part, _PartField)
        return part.form

    @property
    def _edited(self) -> list[str]:
        own = (name for name in self._fields if name in self.draft and name != SETTING)
        return [name for name in own if self.draft[name] != self._settings[name].default]

    def _edit(self, name: str, value: Any) -> None:
        if not self._showing:
            self._replace({name: value})

    def _reset(self, names: Sequence[str]) -> None:
        self._replace(dict.fromkeys(names))
        self.show(self.draft, self._experiment)

    def _replace(self, values: Draft) -> None:
        """None stands for the default."""
        others = {name: each for name, each in self.draft.items() if name not in values}
        self.draft = others | {name: each for name, each in values.items() if each is not None}
        show(self.reset, self._edited)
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
        self.label = declared.label or name.replace("_", " ").capitalize()
        self.control = self.make()
        self.control.observe(lambda _: edit(name, self.read(self.control.value)), "value")
        limits = ", ".join(
            f"{sign} {at:g}"
            for key, sign in _LIMITS.items()
            if (at := getattr(declared, key)) is not None
        )
        self.widget = self.frame(declared.help + (f" ({limits})" if limits else ""))

    def make(self) -> Any:
        if self.declared.choices:
            return w.Dropdown(options=[(_worded(each), each) for each in self.declared.choices])
        if self.declared.type is bool:
            return w.Checkbox(indent=False)
        if self.declared.type is str or self.declared.default == "":
            return (w.Password if self.declared.secret else w.Text)(continuous_update=False)
        most = self.declared.at_most or self.declared.below
        is_share = self.declared.type is float and most is not None and most <= 1
        return Entry(self.label, SHARE * is_share, f"{self.declared.default:.4g}")

    def frame(self, help: str) -> Any:
        return field(self.label, self.control, help, self.name)

    def read(self, value: Any) -> Any:
        return value

    def holds(self, value: Any) -> bool:
        """False for a value from before the plugin was registered again, with another setting."""
        if self.declared.choices:
            return value in self.declared.choices
        kinds: dict[type | None, Any] = {bool: bool, str: str, None: object}
        return isinstance(value, kinds.get(self.declared.type, Real | str))

    def show(self, value: Any, experiment: Experiment | None) -> None:
        if self.declared.choices:  # By its place, since None is a list's word for no selection.
            self.control.index = self.declared.choices.index(value)
        elif isinstance(self.control, Entry):  # The default is shown in grey, and in few digits.
            is_usual = value == self.declared.default and self.control.value != value
            self.control.value = None if is_usual else value
        else:
            self.control.value = value


class _TypedField(_Field):
    """A setting of no fixed type, such as one lag or a list of them."""

    def make(self) -> Any:
        return Entry(self.label, "", self._example, _read_any)

    @property
    def _example(self) -> str:
        default = self.declared.default
        if default is None:
            return _EXAMPLES.get(self.name, "automatic")
        return ", ".join(map(str, default)) if isinstance(default, tuple) else str(default)


def _read_any(text: str, label: str, unit: str) -> Any:
    check_commas(text, label)
    return read_value(text)


def _worded(choice: object) -> str:
    if isinstance(choice, bool):
        return "yes" if choice else "no"
    return "automatic" if choice in (None, "") else str(choice)


class _EquationsField(_Field):
    def make(self) -> Any:
        prompt = "Type the equations here or under Qualitative: it is one text."
        return w.Textarea(rows=9, placeholder=prompt)

    def frame(self, help: str) -> Any:
        return styled(w.VBox([w.HTML(markup.text(self.label)), self.control, hint(help)]), "field")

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
        return w.VBox([field(self.label, self.control, name=self.name), self._about, self._nested])

    def read(self, value: Any) -> Any:
        return Choice(value) if value else None

    def show(self, value: Any, experiment: Experiment | None) -> None:
        choice = value if isinstance(value, Choice) else Choice(value or "")
        classes = parts(self.name, self.family)
        automatic = [("automatic", "")] if self.declared.default is None else []
        missing = (
            [(f"{choice.name} (missing)", choice.name)] if choice.name not in [*classes, ""] else []
        )
        installed = [(titled(cls), name) for name, cls in classes.items()]
        offer(self.control, [*automatic, *installed, *missing], choice.name)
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
    if declared.type or declared.choices or declared.default == "":
        return _Field
    special = {SETTING: _EquationsField, "index_on": _VariablesField, "cluster_on": _VariablesField}
    return special.get(name, _TypedField)
