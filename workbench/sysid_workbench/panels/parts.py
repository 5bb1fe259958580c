"""The small widgets from which the panels are built.

Jupyter typesets a widget's `description` and a `Label`, so users' text goes only into escaped
HTML, buttons and the options of lists.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ipywidgets as w
import traitlets

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.study import markup
from sysid_workbench.study.wording import for_page

MAX_DOWNLOAD = 50_000_000
"""A download travels inside the page, which gets sluggish past this many bytes."""
UPLOAD_LIMIT = "SYSID_UPLOAD_LIMIT_MB"
"""The environment variable in which our launchers state the limit that they have set."""


def styled(widget: Any, *looks: str) -> Any:
    for look in looks:
        widget.add_class(f"sysid-{look}")
    return widget


def show(widget: Any, visible: object) -> None:
    widget.layout.display = None if visible else "none"


def heading(text: str) -> Any:
    return w.HTML(markup.tag("h4", text))


def hint(text: str) -> Any:
    return w.HTML(markup.tag("p", text, "sysid-help"))


def empty(text: str) -> str:
    """Returns HTML with the `text` that stands in the place of a result until there is one."""
    return markup.tag("div", for_page(text), "sysid-empty")


def warning(*sentences: str) -> str:
    return markup.paragraphs(sentences, "sysid-warning")


def download(name: str, content: str | bytes) -> str:
    """HTML with a link that holds a file of this name."""
    content = content.encode() if isinstance(content, str) else content
    if len(content) > MAX_DOWNLOAD:
        raise WorkbenchError(
            f"{name} has {len(content) / 1e6:,.0f} MB, and a download may have "
            f"{MAX_DOWNLOAD / 1e6:.0f} MB. Save it to a path instead."
        )
    return (
        f'<a class="sysid-download" download="{name}" href="{markup.data_address(content)}">'
        f"Download {name}</a> ({max(len(content) / 1000, 1):,.0f} kB)"
    )


def row(*children: Any, wrap: bool = False) -> Any:
    return styled(w.HBox(children), "row", *(["wrap"] if wrap else []))


def field(label: str, control: Any, help: str = "", name: str = "") -> Any:
    """Returns a `control` beside its `label` and any Python `name`, above any `help`."""
    html = markup.text(label) + (markup.tag("code", name) if name else "")
    line = row(styled(w.HTML(html), "label"), styled(control, "grow"))
    return styled(w.VBox([line, hint(help)]) if help else line, "field")


def folded(title: str, *children: Any) -> Any:
    return w.Accordion([w.VBox(children)], titles=[title], selected_index=None)


def columns(side: Sequence[Any], main: Sequence[Any], wide: bool = False) -> Any:
    """Returns the controls of the `side` beside the `main` results, or in a narrow page above them.

    A `wide` side has room for equations.
    """
    left = styled(w.VBox(side), "side", *(["wide"] if wide else []))
    return styled(w.HBox([left, styled(w.VBox(main), "main")]), "columns")


def offer(selector: Any, options: Iterable[Any], value: Any = None) -> None:
    """Give a list new options, and select `value` or else keep the selection, as far as can be."""
    pairs = tuple(each if isinstance(each, tuple) else (each, each) for each in options)
    wanted, values = selector.value if value is None else value, [each for _, each in pairs]
    if pairs != selector.options:
        selector.options = pairs
    selector.index = values.index(wanted) if wanted in values else 0 if values else None


class Picker(w.VBox):  # type: ignore[misc]
    """Several names in order: a list adds one, and a click on a name removes it."""

    value = traitlets.Tuple()

    def __init__(self, prompt: str) -> None:
        self.menu, self.chips = w.Dropdown(), row(wrap=True)
        super().__init__([self.menu, self.chips])
        self._prompt, self._names = prompt, tuple[str, ...]()
        self.menu.observe(self._add, "value")
        self.observe(lambda _: self._draw(), "value")
        self._draw()

    def offer(self, names: Iterable[str]) -> None:
        if (names := tuple(names)) != self._names:
            self._names = names
            self._draw()

    def _add(self, change: Any) -> None:
        if change.new is not None:
            self.value = (*self.value, change.new)

    def _draw(self) -> None:
        self.menu.index = None if self.menu.index is None else 0
        left = [(name, name) for name in self._names if name not in self.value]
        self.menu.options = [(self._prompt, None), *left]
        self.menu.index = 0
        earlier, self.chips.children = self.chips.children, [self._chip(n) for n in self.value]
        for chip in earlier:
            chip.close()

    def _chip(self, name: str) -> Any:
        chip = styled(w.Button(description=name, tooltip=f"Remove {name}"), "chip")
        chip.on_click(lambda _: setattr(self, "value", tuple(n for n in self.value if n != name)))
        return chip


class Remover(w.HBox):  # type: ignore[misc]
    """A list and a button that hands its choice to `remove`.

    A removal leaves nothing chosen, so that a double click removes one thing.
    """

    def __init__(self, prompt: str, remove: Callable[[Any], None]) -> None:
        self.menu = styled(w.Dropdown(), "grow", "to-remove")
        self.button = styled(w.Button(description="Remove", disabled=True), "remove")
        super().__init__([self.menu, self.button])
        styled(self, "row")
        self._prompt, self._remove = prompt, remove
        self.menu.observe(lambda _: setattr(self.button, "disabled", not self.menu.index), "index")
        self.button.on_click(lambda _: self._pressed())

    def offer(self, options: Iterable[tuple[str, Any]], value: Any = None) -> None:
        offer(self.menu, [(self._prompt, self._prompt), *options], value)

    def _pressed(self) -> None:
        if self.menu.index:
            self._remove(self.menu.value)
            self.menu.index = 0


class Upload(w.VBox):  # type: ignore[misc]
    """Hands a file's name and bytes to `receive`, and states the limit on its size.

    A file past the server's limit is lost without a word, and that `FileUpload` then ignores every
    other. So the button can be renewed, and is after each file.
    """

    button: w.FileUpload

    def __init__(self, receive: Callable[[str, bytes], None]) -> None:
        self._receive, self._slot = receive, styled(w.VBox(), "grow")
        self.reset = styled(w.Button(description="Reset", tooltip="After a failed upload"), "reset")
        self.reset.on_click(lambda _: self.renew())
        if limit := os.environ.get(UPLOAD_LIMIT):
            advice = f"Up to {limit} MB. For a larger file, press Reset and give its path."
        else:
            advice = (
                "Jupyter drops uploads over 10 MB without a word. If nothing happens, press Reset "
                "and give the path, or start with “sysid-workbench lab”."
            )
        super().__init__([row(self._slot, self.reset), hint(advice)])
        self.renew()

    def renew(self) -> None:
        self.button = w.FileUpload(description="Upload a file", button_style="primary")
        self.button.observe(self._arrived, "value")
        earlier, self._slot.children = self._slot.children, [self.button]
        for button in earlier:
            button.close()

    def _arrived(self, change: Any) -> None:
        if change.new:
            self.renew()
            self._receive(change.new[0]["name"], bytes(change.new[0]["content"]))
