"""The buttons that bring a record into the study, which every source of data has."""

from collections.abc import Callable

import ipywidgets as w

from sysid_workbench.data import Dataset
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import row, show, styled
from sysid_workbench.study import Origin
from sysid_workbench.study.recordings import TEST, TRAIN

Fetch = Callable[[], tuple[Dataset, Origin]]


class Intake(w.VBox):  # type: ignore[misc]
    """`use` replaces the study's records, and `train` and `test` add one.

    `prepare` reads the source's controls, and returns the slow work that makes the record. `done`
    is called once the study has it.
    """

    def __init__(
        self,
        panel: Panel,
        text: str,
        name: str,
        prepare: Callable[[], Fetch],
        done: Callable[[], None] = lambda: None,
    ) -> None:
        self._panel, self._prepare, self._done = panel, prepare, done
        self.use = panel.button(text, name, lambda: self._bring(None), main=True)
        self.train = panel.button("Add for training", f"{name}-train", lambda: self._bring(TRAIN))
        self.test = panel.button("Add as a test", f"{name}-test", lambda: self._bring(TEST))
        self._adding = row(styled(self.train, "grow"), styled(self.test, "grow"))
        super().__init__([self.use, self._adding])

    def draw(self) -> None:
        show(self._adding, self._panel.study.experiment)

    def _bring(self, role: str | None) -> None:
        fetch, study = self._prepare(), self._panel.study
        count = len(study.experiment.records) if study.experiment else 0

        def work() -> None:
            data, origin = fetch()
            if role:
                study.add(data, role, origin)
            else:
                study.use(data, origin)

        def done(_: None) -> None:
            self._done()
            replaced = count > len(study.require_data().records)
            self._panel.say(
                f"The{' test' if role == TEST else ''} data are ready"
                + (f", in place of {count} records." if replaced else ".")
            )

        self._panel.start("Checking the data", work, done)
