"""The Export panel: take the model, its code and a report away, and save the whole study."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import ipywidgets as w

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import saving
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import (
    Upload,
    columns,
    download,
    empty,
    folded,
    heading,
    hint,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.study import Fit, markup
from sysid_workbench.study.control import controller_files
from sysid_workbench.study.report import figures, report
from sysid_workbench.study.script import script

_OPTIONS = {
    "floats": "C in single precision",
    "searches": "The model's C can fit its start to measured rows",
    "platforms": "The FMU runs on Windows, macOS and Linux",
}


class ExportPanel(Panel):
    title = "Export"
    intro = "Take the model with you, or save the whole study to go on later."
    _taken: Fit | None = None

    @property
    def is_done(self) -> bool:
        return self._taken is not None and self._taken is self.study.chosen

    def build(self) -> list[Any]:
        self.models = self.model_menu()
        self._linked: object = None
        self._file: Path | None = None
        self.single = self.single_button()
        self.buttons: dict[str, Any] = {}
        self.links: dict[str, Any] = {}
        files: list[tuple[str, str, str, Callable[[Fit], str | bytes]]] = [
            ("Model", "model.json", "For wb.load in Python.", _model),
            ("C code", "model.c", "One C99 file, with no dependencies.", self._c_code),
            ("Observer", "observer.c", "Its Kalman filter, as C.", self._observer),
            ("FMU", "model.fmu", "For Simulink and Modelica tools.", self._fmu),
            ("Figures", "figures.zip", "Each plot as PNG and as SVG.", self._figures),
            ("Report", "report.html", "One page to hand in or send on.", self._report),
            (
                "Show code",
                "reproduce.py",
                "A script that fits this very model again.",
                self._script,
            ),
        ]
        self.text, self.code = styled(w.HTML(), "result"), styled(w.HTML(), "code")
        offers = [self._offer(*each) for each in files]
        about = "Each as a file for wb.load, and a PID as C."
        self._controllers = self._offer("Controllers", "controllers.zip", about, self._zipped)
        self.options = {
            name: self.on(styled(w.Checkbox(description=text, indent=False), name))
            for name, text in _OPTIONS.items()
        }
        device = folded("For a device, or another computer", *self.options.values())
        self._files = w.VBox([heading("Files"), *offers, self._controllers, device, self.code])

        self.path = styled(w.Text(value="study.json"), "path", "grow")
        self.save = self.button("Save", "save", self._save)
        self.reopen = self.button("Open", "open", lambda: self._open(self._path()))
        self.links["study.json"] = styled(w.HTML(), "link")
        self.buttons["study.json"] = self.button("Download the study", "get-study", self._study)
        self.upload = Upload(self.guarded(lambda _, content: self._open(content)))
        side = [
            heading("Model"),
            self.models,
            self.single,
            heading("The whole study"),
            hint("The data, the settings, and every model and controller, in one file."),
            row(self.path, self.save, self.reopen),
            hint("A path on the computer that runs Python. Opening keeps the work here."),
            self.buttons["study.json"],
            self.links["study.json"],
            heading("Open a downloaded study"),
            self.upload,
        ]
        return [columns(side, [self.text, self._files])]

    def draw(self) -> None:
        fit = self.study.chosen
        self.list_models(self.models)
        self.offer_single(self.single)
        show(self._files, fit)
        show(self._controllers, fit and fit.controllers)
        self.text.value = self._about(fit) if fit else empty(NO_MODEL)
        if self.study.file and self.study.file != self._file:  # Restored, or saved from a cell.
            self._file, self.path.value = self.study.file, str(self.study.file)
        if self._linked != self._state:  # Any change may outdate any file.
            self._linked, self.code.value = self._state, ""
            for link in self.links.values():
                link.value = ""

    def _about(self, fit: Fit) -> str:
        warnings = self.outdated(fit) + self.failure(fit) + warning(*fit.model.notes)
        return markup.tag("h4", fit.title) + warnings + markup.paragraphs(fit.verdict())

    def _offer(self, label: str, name: str, help: str, make: Callable[[Fit], str | bytes]) -> Any:
        def prepare() -> None:
            fit = self.study.require_fit()
            self._write(name, lambda: make(fit), self.code if make == self._script else None)

        self.buttons[name] = button = self.button(label, f"get-{name.replace('.', '-')}", prepare)
        button.layout.width = "110px"
        self.links[name] = styled(w.HTML(), "link")
        about = w.HTML(markup.text(help), layout={"width": "270px"})
        return row(button, about, self.links[name], wrap=True)

    def _write(self, name: str, make: Callable[[], str | bytes], listing: Any = None) -> None:
        """Link a file, and show its text in any `listing`."""
        state = self._state

        def done(content: str | bytes) -> None:
            if state != self._state:
                raise WorkbenchError(f"The study changed while {name} was written. Press again.")
            self.links[name].value, self._taken = download(name, content), self.study.chosen
            if listing:
                listing.value = markup.tag("pre", content)

        self.start(f"Writing {name}", make, done)

    @property
    def _state(self) -> object:
        return self.study.revision, [box.value for box in self.options.values()]

    @property
    def _precision(self) -> str:
        return "single" if self.options["floats"].value else "double"

    def _c_code(self, fit: Fit) -> str:
        searches = self.options["searches"].value
        return fit.model.c_source("model", precision=self._precision, searches=searches)

    def _observer(self, fit: Fit) -> str:
        return fit.model.observer().c_source(precision=self._precision)

    def _fmu(self, fit: Fit) -> bytes:
        return fit.model.fmu(platforms="all" if self.options["platforms"].value else None)

    def _zipped(self, fit: Fit) -> bytes:
        with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
            for folder, controller in fit.controllers.items():
                for name, text in controller_files(controller, self._precision).items():
                    archive.writestr(f"{folder}/{name}", text)
        return buffer.getvalue()

    def _figures(self, fit: Fit) -> bytes:
        return figures(fit, self.study.tour)

    def _report(self, fit: Fit) -> str:
        return report(fit, self.study.tour)

    def _script(self, fit: Fit) -> str:
        return script(fit, self.study.tour)

    def _study(self) -> None:
        self._write("study.json", self.study.dumps)

    def _path(self) -> Path:
        if not (text := self.path.value.strip().strip('"')):
            raise WorkbenchError("Type the path of the study's file, such as study.json.")
        return Path(text).expanduser().absolute()

    def _save(self) -> None:
        path = self._path()
        if path.exists() and path.resolve() != self.study.file:
            raise WorkbenchError(f'"{path}" exists, and is not this study\'s. Choose another name.')
        saved = f'The study is saved as "{path}".'
        self.start("Saving", lambda: self.study.save(path), lambda _: self.say(saved))

    def _open(self, source: Path | bytes) -> None:
        before = self.study.experiment
        had = {fit: len(fit.controllers) for fit in self.study.fits if fit.controllers}

        def done(_: object) -> None:
            aside = before and not self.study.is_current(before)
            more = " The data that you had are under Data, as earlier data." if aside else ""
            if joined := [fit.name for fit, count in had.items() if len(fit.controllers) > count]:
                more += f" Under Control, its controllers have joined yours on {', '.join(joined)}."
            self.say(f"The study is open.{more}")

        self.start("Opening", lambda: self.study.open(source), done)


def _model(fit: Fit) -> str:
    return saving.dumps("model", fit.model)
