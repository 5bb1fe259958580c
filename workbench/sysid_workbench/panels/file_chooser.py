"""The part of the Data panel that reads a file and chooses its columns."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as w

from sysid_workbench.data import read_table
from sysid_workbench.data.reading import contents
from sysid_workbench.data.roles import MAX_SIGNALS, likely_roles
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.panels.form import Form
from sysid_workbench.panels.intake import Fetch, Intake
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import (
    Picker,
    Upload,
    field,
    folded,
    heading,
    hint,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.registry.loading import suffixes
from sysid_workbench.registry.settings import setting, settings_of
from sysid_workbench.study import Origin, markup
from sysid_workbench.study.settings import Draft

if TYPE_CHECKING:
    from sysid_workbench.data.files.table import Table

_Roles = tuple[list[str], list[str]]
_NAMED = 5
"""So many columns of text are quoted."""


@dataclass(frozen=True)
class _Reading:
    decimal: str = setting(
        "",
        choices=("", ".", ","),
        label="Decimal mark",
        help="The decimal mark, if 1,234 is unclear.",
    )
    header: int | None = setting(
        None, label="Row of names", help="The row of names, from 1; 0 if there is none."
    )
    sheet: str = setting("", help="A workbook's sheet; by default the first visible table.")
    separator: str = setting("", help="The character between the columns of a text file.")
    encoding: str = setting("", help="A text file's code page, such as cp1251.")
    reader: str = setting(
        "", help="The plugin that reads the file; by default the one that knows it."
    )


@dataclass(frozen=True)
class _Clock:
    sample_time: float | None = setting(None, help="For a file that does not say.")
    time_unit: str = setting(
        "",
        choices=("", "ns", "us", "ms", "s", "min", "h", "days"),
        label="Unit of time",
        help="The unit of a clock of numbers, and of sample_time.",
    )
    timezone: str = setting(
        "", label="Time zone", help="Such as Europe/Berlin, for a record across a clock change."
    )
    dayfirst: bool | None = setting(
        None, label="Day before month", help="True if 01/02/2024 is in February, or False."
    )
    held: bool | None = setting(
        None,
        label="Inputs are held",
        help="True if inputs stay constant between samples, or False if they move smoothly.",
    )
    on_change: bool | None = setting(
        None,
        label="Only changes",
        help="True if a value was written only when it changed, or False for the rows as they are.",
    )


class FileChooser(w.VBox):  # type: ignore[misc]
    """Reading a file shows its `preview`. The study changes only when the columns are chosen."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._file: tuple[str, bytes | Path] | None = None
        self._version: object = None
        self._table: tuple[Table, Origin] | None = None
        self.preview = styled(w.HTML(), "preview")
        self.upload = Upload(panel.guarded(self._open))
        self.path = styled(w.Text(placeholder="or a path, such as log.csv"), "path", "grow")
        self.read = panel.button("Read", "read", self._open_path)
        self.inputs = styled(Picker("add a column…"), "inputs")
        self.outputs = styled(Picker("add a column…"), "outputs")
        self._driven = field("Inputs", self.inputs, "What drives the plant.")
        self.series = styled(w.Checkbox(indent=False), "series")
        self.series.observe(lambda change: show(self._driven, not change.new), "value")
        self.time = styled(w.Dropdown(), "time")
        self.setpoints = styled(Picker("add a column…"), "setpoints")
        self.mode = styled(w.Dropdown(), "mode")
        self._suggested: str | bool = False
        self.outputs.observe(lambda _: self._suggest_time(), "value")
        self.intake = Intake(panel, "Use these columns", "use", self._fetch, self._used)
        self.unoffered = styled(w.HTML(), "text-columns")
        self.reading = Form(settings_of(_Reading), panel.guarded(lambda _: self._parse()))
        self.clock = Form(settings_of(_Clock))
        self._columns = w.VBox(
            [
                heading("Columns"),
                self._driven,
                field("No input", self.series, "For a free decay or a cooling curve."),
                field("Outputs", self.outputs, "What the model is to predict."),
                field("Time", self.time),
                folded(
                    "If a controller was acting",
                    field("Setpoints", self.setpoints, "One for each output."),
                    field("Mode", self.mode, "The column that says AUTO or MAN."),
                ),
                self.unoffered,
                self.intake,
            ]
        )
        options = folded("Reading options", self.reading, self.clock)
        formats = hint(f"Text tables, and {', '.join(['.xlsx', '.xls', *suffixes()])}.")
        super().__init__([self.upload, row(self.path, self.read), formats, self._columns, options])
        show(self._columns, False)

    def _open_path(self) -> None:
        if not (text := self.path.value.strip().strip('"')):
            raise WorkbenchError("Type the path of a file, or upload one.")
        path = Path(text).expanduser().absolute()
        self._open(path.name, path)

    def _open(self, name: str, content: bytes | Path) -> None:
        changed = (
            content.stat().st_mtime_ns if isinstance(content, Path) and content.exists() else 0
        )
        # Another file's options would misread this one, even if it has the same name.
        if self._file and (self._file, self._version) != ((name, content), changed):
            self.reading.show({})
            self.clock.show({})
        self._file, self._version = (name, content), changed
        self._parse()

    def _parse(self) -> None:
        if self._file is None:
            return
        (name, content), options = self._file, _given(self.reading.draft)
        kind, where = ("file", str(content)) if isinstance(content, Path) else ("upload", name)
        self._table, self.preview.value = None, ""
        show(self._columns, False)

        def work() -> tuple[Origin, "Table", list[str], list[str], _Roles]:
            raw = contents(content)[0]
            table = read_table(raw, name=name, **options)
            origin = Origin(kind, where, options, hashlib.sha256(raw).hexdigest())
            return origin, table, table.numeric_columns, table.time_columns, _roles(table)

        self._panel.start(f"Reading {name}", work, lambda found: self._offer(*found))

    def _offer(
        self, origin: Origin, table: "Table", numeric: list[str], clocks: list[str], roles: _Roles
    ) -> None:
        signals = [name for name in numeric if name != table.default_time]
        self.preview.value = markup.shown(table)
        if not numeric:
            self._panel.refresh()
            raise WorkbenchError(
                f"{table.name} has no column of numbers. If it should, see the reading options."
            )
        self._table, texts = (table, origin), list(table.text_columns.values())
        more = [f"So have {len(texts) - _NAMED} more."] if len(texts) > _NAMED else []
        self.unoffered.value = (
            warning(" ".join(["Only numbers are offered.", *texts[:_NAMED], *more]))
            if texts
            else ""
        )
        advice, self.series.value = "Check the columns, and use them.", len(signals) == 1
        if not set(self.inputs.value + self.outputs.value) <= set(signals) or not self.inputs.value:
            self.inputs.value, self.outputs.value = roles
            advice = "Choose the inputs and the outputs, and use them."
            if self.series.value:
                self.outputs.value = tuple(signals)
                advice = "It has one signal. If it should have more, see the reading options."
            elif roles[0]:
                inputs, outputs = (", ".join(f'"{name}"' for name in each) for each in roles)
                drive = "drive" if roles[0][1:] else "drives"
                advice = f"Check that {inputs} {drive} {outputs}, and use these columns."
        if clocks and not table.default_time:
            advice += f' If "{clocks[0]}" is the clock, choose it as time.'
        for picker in (self.inputs, self.outputs, self.setpoints):
            picker.offer(numeric)
        self.setpoints.value = tuple(name for name in self.setpoints.value if name in numeric)
        offer(self.mode, [("none", None), *table.columns])
        times = [("none", False), *((name, name) for name in dict.fromkeys([*clocks, *numeric]))]
        self._suggested = table.default_time or False
        offer(self.time, times, self._suggested)
        self._suggest_time()
        show(self._columns, True)
        self._panel.refresh()
        self._panel.say(f"{table.name} has {len(table):,} rows. {advice}")

    def _suggest_time(self) -> None:
        """Of several clocks, follow that of the chosen output, until the user chooses another."""
        table = self._table[0] if self._table else None
        if (
            table
            and self.time.value == self._suggested
            and set(self.outputs.value) <= set(table.columns)
        ):
            clock = table.time_for(self.outputs.value) or False
            if clock is False or (clock, clock) in self.time.options:
                self.time.value = self._suggested = clock

    def _fetch(self) -> Fetch:
        if self._table is None:
            raise WorkbenchError("Upload a file, or give its path, first.")
        table, origin = self._table
        inputs = None if self.series.value else list(self.inputs.value)
        options = {"inputs": inputs, "outputs": list(self.outputs.value)}
        loop = {"setpoints": list(self.setpoints.value), "mode": self.mode.value}
        options |= {role: columns for role, columns in loop.items() if columns}
        options |= {"time": self.time.value} | _given(self.clock.draft)
        origin = replace(origin, options={**options, **origin.options})
        choice: dict[str, Any] = options
        return lambda: (table.dataset(**choice), origin)

    def _used(self) -> None:
        self.preview.value = ""
        self._panel.refresh()


def _roles(table: "Table") -> _Roles:
    """The likely inputs and outputs."""
    signals = [name for name in table.numeric_columns if name != table.default_time]
    # A table usually has its input first, but variables are saved in no order.
    if len(signals) == 2 and Path(table.name).suffix.lower() not in suffixes():
        return signals[:1], signals[1:]
    with suppress(WorkbenchError):
        own = [name for name in signals if name not in table.time_columns]
        if len(own) <= MAX_SIGNALS:
            return likely_roles({name: table.values(name) for name in own})
    return [], []


def _given(draft: Draft) -> dict[str, Any]:
    return {name: value for name, value in draft.items() if value != ""}
