"""A copy of a study that follows every change, for after a reload or a crash.

Each copy is a folder. A record's samples are written there once, so that a change costs as little
with a million samples as with a hundred. While a page shows the study, it holds a claim in that
folder, and no other page discards or deletes the copy.
"""

import json
import shutil
import sqlite3
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_state_path

from sysid_workbench.atomic import write_atomically
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import saving
from sysid_workbench.study.claims import claim, is_claimed
from sysid_workbench.study.study import Study

_STUDY, _ABOUT, _DISCARDED = "study.json", "about.json", "discarded"
_OPEN = "open.claim"
_ARRAYS = ("u", "y", "time")


def usual_folder() -> Path:
    return user_state_path("sysid-workbench", appauthor=False) / "unsaved"


@dataclass(frozen=True)
class Copy:
    """An unsaved study, in its `folder`."""

    folder: Path
    title: str
    written: datetime

    @property
    def label(self) -> str:
        return f"{self.title}, {self.written:%d %b %H:%M}"

    @property
    def is_open(self) -> bool:
        """Whether a page still works on it."""
        return is_claimed(self.folder / _OPEN)

    def contents(self) -> dict[str, Any]:
        contents = dict(saving.read(self.folder / _STUDY, "unsaved study"))
        try:
            for record in contents["records"]:
                with np.load(self.folder / Path(record.pop("samples")).name) as arrays:
                    record.update(arrays)
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise WorkbenchError(f'The copy in "{self.folder}" is damaged: {error}.') from error
        return contents

    def delete(self) -> None:
        """Unless its page has it open, or has written more since."""
        with suppress(FileNotFoundError):
            if not self.is_open and _written(self.folder) == self.written:
                shutil.rmtree(self.folder, ignore_errors=True)


def _written(folder: Path) -> datetime:
    return datetime.fromtimestamp((folder / _ABOUT).stat().st_mtime)


class Autosave:
    """Keeps a copy of a `study` in `folder` for as long as it has unsaved changes.

    It writes in another thread, and calls `written` after each attempt. `problem` says why the
    last one failed, if it did.
    """

    def __init__(self, study: Study, folder: Path, written: Callable[[], None]) -> None:
        self.study, self.problem = study, ""
        self._own, self._written = folder.absolute() / uuid.uuid4().hex, written
        self._writer = ThreadPoolExecutor(1)  # Python lets it finish before it exits.
        self._asked = self._done = 0
        self._files: dict[int, tuple[Any, str]] = {}
        self._restored: list[Copy] = []
        self._shown = True
        self._claim: sqlite3.Connection | None = None
        self.discarded: list[tuple[Copy, sqlite3.Connection]] = []
        for mark in self._own.parent.glob(f"*/{_DISCARDED}"):
            wanted = any(map(is_claimed, mark.parent.glob("*.claim")))
            if not wanted and not mark.with_name(_ABOUT).exists():  # Its page may have come back.
                shutil.rmtree(mark.parent, ignore_errors=True)
        study.observe(self._follow)
        self._follow()

    @property
    def current(self) -> bool:
        """Whether the copy holds every change."""
        return self._asked == self._done and not self.problem

    def wait(self) -> None:
        self._writer.submit(lambda: None).result()

    def set_shown(self, shown: bool) -> None:
        """Note whether a page shows the study. While none does, its copy counts as left.

        Another page may then take the copy away, so it is written anew on the page's return.
        """
        back, self._shown = shown and not self._shown, shown
        if not shown:
            self._writer.submit(self._release)
            while self.discarded:
                self.discarded.pop()[1].close()
        elif back or (self.study.unsaved and not (self._own / _ABOUT).exists()):
            self._follow()

    def others(self) -> list[Copy]:
        """The copies of other pages, newest first."""
        copies = []
        for path in self._own.parent.glob(f"*/{_ABOUT}"):
            with suppress(OSError, ValueError):  # Another page may be removing it.
                title = str(json.loads(path.read_bytes()))
                copies.append(Copy(path.parent, title, _written(path.parent)))
        copies.sort(key=lambda copy: copy.written, reverse=True)
        return [copy for copy in copies if copy.folder != self._own and copy not in self._restored]

    def restore(self, copy: Copy) -> None:
        """Take a copy into the study. If left, it goes once the study's own copy holds it."""
        self.study.take_in(contents := copy.contents())
        path, digest = contents["file"]
        if path and not self.study.file:
            self.study.file, self.study.file_digest = Path(path), digest
        self._restored = [*self._restored, copy]
        self._follow()

    def discard(self, copy: Copy) -> None:
        """Offer a copy no more. Once this page has gone, the next `Autosave` deletes it."""
        if copy.is_open:
            raise WorkbenchError("That study is open in another page again, and so it is kept.")
        with suppress(FileNotFoundError):  # Another page has taken it.
            (copy.folder / _ABOUT).replace(copy.folder / _DISCARDED)
            self.discarded.append((copy, claim(copy.folder / f"{uuid.uuid4().hex}.claim")))

    def undiscard(self) -> None:
        copy, undoable = self.discarded.pop()
        undoable.close()
        if not (copy.folder / _ABOUT).exists():  # Or else its page has written it anew.
            with suppress(FileNotFoundError):  # Its page has saved it.
                (copy.folder / _DISCARDED).replace(copy.folder / _ABOUT)

    def _follow(self) -> None:
        study, count = self.study, len(self.study.fits)
        self._asked += 1
        data = study.experiment.title if study.experiment else "No data"
        title = f"{data}, with {count or 'no'} model{'' if count == 1 else 's'}"
        file = study.file and str(study.file), study.file_digest
        contents = study.contents() | {"file": file} if study.unsaved else None
        self._writer.submit(self._attempt, self._asked, title, contents, self._restored)

    def _attempt(
        self, turn: int, title: str, contents: dict[str, Any] | None, restored: list[Copy]
    ) -> None:
        if turn < self._asked:  # A later change is waiting.
            return
        try:
            if contents is None:
                self._release()
                shutil.rmtree(self._own, ignore_errors=True)
            else:
                self._write(title, contents)
            self.problem = ""
            for copy in restored:
                copy.delete()
        except Exception as error:  # Nothing else would ever show it.
            self.problem = str(error)
        self._done = turn
        self._written()

    def _release(self) -> None:
        if self._claim:
            self._claim.close()

    def _write(self, title: str, contents: dict[str, Any]) -> None:
        self._own.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._shown and not is_claimed(self._own / _OPEN):
            self._release()
            self._claim = claim(self._own / _OPEN)
        known, self._files = self._files, {}
        for record in contents["records"]:
            arrays = {key: record.pop(key) for key in _ARRAYS}
            # The entry holds on to the array, so that no other can take its id.
            key = id(arrays["y"])
            self._files[key] = known.get(key) or (arrays["y"], f"{uuid.uuid4().hex}.npz")
            record["samples"] = name = self._files[key][1]
            if not (self._own / name).exists():
                np.savez(buffer := BytesIO(), **arrays)
                write_atomically(self._own / name, buffer.getvalue())
        write_atomically(self._own / _STUDY, saving.dumps("unsaved study", contents))
        write_atomically(self._own / _ABOUT, json.dumps(title))
        for path in self._own.glob("*.npz"):
            if path.name not in (name for _, name in self._files.values()):
                path.unlink()
