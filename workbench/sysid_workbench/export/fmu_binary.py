"""The shared library of an FMU, and its place in the archive."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.loading import import_extra

_HEADER = "fmi2Functions.h"
_ZIG = sys.executable, "-m", "ziglang", "cc"
_TARGETS = {
    "windows": ["x86_64-windows-gnu"],
    "macos": ["x86_64-macos.11.0", "aarch64-macos.11.0"],
    "linux": ["x86_64-linux-gnu.2.17"],  # An old C library, so that it loads on any.
}
_ADVICE = {
    "win32": "the gcc of MinGW-w64, and put it on the PATH",
    "darwin": "the command line tools: xcode-select --install",
}
# By the macro that a compiler defines for its target.
_SYSTEMS = {"_WIN32": ("windows", ".dll"), "__APPLE__": ("darwin", ".dylib")}
_PROCESSORS = {
    "__x86_64__": "x86_64",
    "__i386__": "x86",
    "__aarch64__": "aarch64",
    "__arm__": "aarch32",
    "__powerpc64__": "ppc64",
}
# FMI 2.0 has these folders for x86, and the platform tuples of FMI 3.0 for other processors.
_FOLDERS = {
    "x86_64-windows": "win64",
    "x86_64-darwin": "darwin64",
    "x86_64-linux": "linux64",
    "x86-windows": "win32",
    "x86-darwin": "darwin32",
    "x86-linux": "linux32",
}


@dataclass(frozen=True)
class Compiler:
    """The `command` of a C compiler that takes gcc's options."""

    command: tuple[str, ...]

    @classmethod
    def find(cls) -> Self:
        """Returns the one that CC names, or else one on the PATH."""
        if given := os.environ.get("CC", "").strip():
            return cls((given,) if shutil.which(given) else _words(given))
        if found := next(filter(shutil.which, ("cc", "gcc", "clang")), None):
            return cls((found,))
        advice = _ADVICE.get(sys.platform, "gcc or clang, as with: sudo apt install gcc")
        raise WorkbenchError(
            f"An FMU needs a C compiler, and none was found. Install {advice}. Or name yours in CC."
        )

    @classmethod
    def across(cls, platforms: str | Sequence[str]) -> list[Self]:
        """Returns Zig's, for each processor of these `platforms`."""
        names = [platforms] if isinstance(platforms, str) else platforms
        names = list(_TARGETS) if platforms == "all" else names
        if not (isinstance(names, Sequence) and names and all(str(n) in _TARGETS for n in names)):
            raise WorkbenchError(
                f'platforms must be "all", or some of {", ".join(_TARGETS)}, not {platforms!r}.'
            )
        import_extra("ziglang", "ziglang")
        targets = dict.fromkeys(target for name in names for target in _TARGETS[name])
        return [cls((*_ZIG, "-s", "-target", target)) for target in targets]

    def binary(self, name: str, source: str) -> tuple[str, bytes]:
        """Returns the path in the archive, and the library, of the unit `name` with this `source`.

        The compiler says what it builds for, which need not be what Python runs on.
        """
        macros = set(self._run("-dM", "-E", "-x", "c", "-").split())
        system, suffix = next((_SYSTEMS[m] for m in _SYSTEMS if m in macros), ("linux", ".so"))
        processor = next((_PROCESSORS[m] for m in _PROCESSORS if m in macros), platform.machine())
        target = f"{processor}-{system}"
        with TemporaryDirectory() as folder:
            text, library = Path(folder, "unit.c"), Path(folder, name + suffix)
            text.write_text(source, encoding="utf-8")
            Path(folder, _HEADER).write_bytes(files(__package__).joinpath(_HEADER).read_bytes())
            unix = () if system == "windows" else ("-fPIC", "-lm")
            self._run("-std=c99", "-O1", "-shared", str(text), "-o", str(library), *unix)
            return f"binaries/{_FOLDERS.get(target, target)}/{library.name}", library.read_bytes()

    def _run(self, *options: str) -> str:
        named = f'The C compiler "{self.command[0]}"'
        try:
            done = subprocess.run(
                [*self.command, *options], input="", capture_output=True, errors="replace"
            )
        except OSError as error:
            raise WorkbenchError(
                f"{named} cannot be run: {error.strerror}. Name another in CC."
            ) from error
        if done.returncode:
            raise WorkbenchError(f"{named} failed: {(done.stderr or done.stdout).strip()[:500]}")
        return done.stdout


def _words(command: str) -> tuple[str, ...]:
    """A command line in which quotes join words, and a backslash is part of a path."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return tuple(words)
    except ValueError as error:
        raise WorkbenchError(f"CC has a quotation mark that is not closed: {command}") from error
