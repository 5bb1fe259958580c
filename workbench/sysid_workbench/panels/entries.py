"""Fields for typed values, which say beside them what they cannot read."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w
import traitlets

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.panels.parts import show, styled
from sysid_workbench.study import markup
from sysid_workbench.study.numbers import read_number
from sysid_workbench.study.settings import write_value


class Entry(w.VBox):  # type: ignore[misc]
    """A `box` of text, whose `value` is what `read` makes of that, of the `label` and the `unit`.

    Text that cannot be read is itself the value, so that whatever takes it refuses it too. A
    mistyped limit must not leave the earlier one in force.
    """

    value = traitlets.Any(None)

    def __init__(
        self,
        label: str,
        unit: str = "",
        placeholder: str = "",
        read: Callable[[str, str, str], Any] = read_number,
    ) -> None:
        self.label, self.unit, self._read = label, unit, read
        self.box, self.problem = w.Text(continuous_update=False, placeholder=placeholder), w.HTML()
        super().__init__([self.box, self.problem])
        show(styled(self.problem, "unread"), False)
        self.box.observe(lambda _: setattr(self, "value", self._typed()), "value")
        self.observe(lambda _: self._write(), "value")

    def _typed(self) -> Any:
        try:
            value, problem = self._read(self.box.value, self.label, self.unit), ""
        except WorkbenchError as error:
            value, problem = self.box.value, markup.tag("p", error, "sysid-error")
        self.problem.value = problem
        show(self.problem, problem)
        return value

    def _write(self) -> None:
        if self._typed() != self.value:
            self.box.value = self.value if isinstance(self.value, str) else write_value(self.value)
