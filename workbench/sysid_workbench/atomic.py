"""Writing a file in one step."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from sysid_workbench.errors import WorkbenchError

Location = str | os.PathLike[str]


def write_atomically(path: Location, content: str | bytes) -> None:
    """Replace a file, keeping its permissions, so that a failure leaves the earlier one whole."""
    target = Path(path).resolve()
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise WorkbenchError(f'Cannot write "{path}": {error.strerror}.') from error
    finally:
        with suppress(OSError):
            draft.unlink()
