"""Above the steps: what the study holds, whether it is saved, and what was left unsaved."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from sysid_workbench.panels.job import PAGE, sentence
from sysid_workbench.panels.parts import Remover, offer, row, show, styled
from sysid_workbench.panels.presence import Presence
from sysid_workbench.study import Study, markup
from sysid_workbench.study.autosave import Autosave, Copy
from sysid_workbench.study.recordings import TEST, TRAIN

STOPPED = (
    "Python has stopped, and this page no longer works. Reload it, or in a notebook run the cells "
    "again."
)
LOST = "The connection to Python is lost. If this stays, start the workbench or the notebook again."
OFFERED = "The copy of any unsaved work is then offered here."


class Header(w.VBox):  # type: ignore[misc]
    """With a `folder`, it keeps a copy of the study there, and offers those of earlier pages."""

    def __init__(self, study: Study, folder: Path | None) -> None:
        self.study, self.autosave = study, None
        self.facts, self.sign = styled(w.HTML(), "header", "grow"), styled(w.HTML(), "sign")
        self.copies = Remover("choose a study…", lambda copy: self._try(Autosave.discard, copy))
        self.copies.button.description = "Discard"
        self.restore = styled(w.Button(description="Restore", button_style="primary"), "restore")
        self.restore.on_click(lambda _: self._restore(self.copies.menu.value))
        self.copies.children = [self.copies.menu, self.restore, self.copies.button]
        self.undo = styled(w.Button(description="Undo"), "undiscard")
        self.undo.on_click(lambda _: self._undiscard())
        self._offer = styled(
            row(w.HTML("Left unsaved:"), styled(self.copies, "grow"), self.undo), "offer"
        )
        self.elsewhere = styled(w.Dropdown(), "grow")
        self.take = styled(w.Button(description="Copy it here"), "take")
        self.take.on_click(lambda _: self._restore(self.elsewhere.value))
        self._open = styled(
            row(w.HTML("Open in another page:"), self.elsewhere, self.take), "elsewhere"
        )
        self.problem = w.HTML()
        self.presence = styled(Presence(self._set_shown), "presence")
        # A dead kernel can write nothing, so these wait on the page until style.css shows one.
        notices = [
            styled(
                w.HTML(markup.tag("p", f"{text} {OFFERED}" if folder else text, "sysid-warning")),
                name,
            )
            for name, text in (("stopped", STOPPED), ("unreachable", LOST))
        ]
        facts = row(self.facts, self.sign, wrap=True)
        super().__init__([self.presence, *notices, facts, self._offer, self._open, self.problem])
        styled(self, "top")
        with PAGE:
            self.autosave = Autosave(study, folder, self._draw) if folder else None
        study.observe(self._draw)
        self._draw()
        self._list(newest=True)

    def _draw(self) -> None:
        with PAGE:
            title = markup.tag("span", "sysid-workbench", "sysid-title")
            self.facts.value = title + markup.tag(
                "span", "  ·  ".join(_facts(self.study)), "sysid-intro"
            )
            self.sign.value = self._sign()

    def _sign(self) -> str:
        study, autosave = self.study, self.autosave
        if not study.unsaved:
            return (
                markup.tag("span", f"Saved as {study.file.name}", "sysid-intro")
                if study.file
                else ""
            )
        if autosave and autosave.problem:
            text = f"Unsaved changes, and no copy is kept. {autosave.problem}"
            return markup.tag("p", text, "sysid-error")
        kept = "" if not autosave else " · a copy is kept" if autosave.current else " · copying…"
        return markup.tag("span", f"● Unsaved changes{kept}", "sysid-unsaved")

    def _list(self, newest: bool = False) -> None:
        copies = self.autosave.others() if self.autosave else []
        left = [(copy.label, copy) for copy in copies if not copy.is_open]
        elsewhere = [(copy.label, copy) for copy in copies if (copy.label, copy) not in left]
        discarded = self.autosave and self.autosave.discarded
        self.copies.offer(left, left[0][1] if newest and left else None)
        offer(self.elsewhere, elsewhere)
        show(self.undo, discarded)
        show(self._offer, left or discarded)
        show(self._open, elsewhere)

    def _set_shown(self, shown: bool) -> None:
        if self.autosave:
            with PAGE:
                self.autosave.set_shown(shown)
                self._draw()
                if shown:
                    self._list(newest=not self.copies.menu.options[1:])

    def _try(self, action: Callable[[Autosave, Copy], None], copy: object) -> None:
        self.problem.value = ""
        if self.autosave and isinstance(copy, Copy):
            try:
                with PAGE:
                    action(self.autosave, copy)
            except Exception as error:
                self.problem.value = markup.paragraphs([sentence(error)], "sysid-error")
            self._list()

    def _restore(self, copy: object) -> None:
        self.restore.disabled = self.take.disabled = True
        self._try(Autosave.restore, copy)
        self.restore.disabled = self.take.disabled = False

    def _undiscard(self) -> None:
        if self.autosave and self.autosave.discarded:
            self.autosave.undiscard()
        self._list()


def _facts(study: Study) -> list[str]:
    experiment, count = study.experiment, len(study.fits)
    if experiment is None:
        return ["No data yet"]
    data, train, test = experiment.data, experiment.measured(TRAIN), experiment.measured(TEST)
    inputs, outputs = (
        ", ".join(names) if len(names) < 2 or len("".join(names)) < 30 else f"{len(names)} {word}"
        for names, word in ((data.inputs, "inputs"), (data.outputs, "outputs"))
    )
    return [
        experiment.title + (" (simulated)" if data.simulated else ""),
        f"{inputs or 'no input'} → {outputs}",
        f"{train:,} samples to train and {test:,} to test",
        f"{count or 'no'} model{'s' if count != 1 else ''}",
    ]
