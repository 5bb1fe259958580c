"""The progress bar of a search, in a terminal or under a notebook's cell."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module

from sysid_workbench.progress import Callback


class _CellLine:
    """A file for tqdm that shows the last line written to it, as one output of the running cell.

    A notebook cannot take back what a stream has written: it would keep an empty band for stderr.
    And tqdm's own widget would be left in a saved notebook, with no model behind it.
    """

    encoding = "utf-8"

    def __init__(self) -> None:
        display = import_module("IPython.display").display
        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        self._output.update({"text/plain": text.strip()}, raw=True)


def receiver(progress: bool | Callback) -> AbstractContextManager[Callback]:
    """The user's own callback, or a bar if `progress` is True."""
    return _bar(progress) if isinstance(progress, bool) else nullcontext(progress)


@contextmanager
def _bar(shown: bool) -> Iterator[Callback]:
    """Yields a callback that moves a bar, which is gone afterwards."""
    from tqdm import tqdm

    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    file = _CellLine() if shown and _in_kernel() else None
    with tqdm(total=100, bar_format=shape, leave=False, disable=not shown, file=file) as bar:

        def show(share: float, text: str) -> None:
            bar.set_description_str(text, refresh=False)
            bar.update(int(100 * share) - bar.n)

        yield show


def _in_kernel() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
