"""Writing a file in one step."""

import mimetypes
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from sysid_workbench.errors import WorkbenchError

Location = str | os.PathLike[str]

_TECHNICAL = ".mat .m .mdl .slx .mo .fmu .onnx .pt .npy .npz .pkl .pickle .joblib .parquet .hdf5 \
.xlsx .ods .docx .yaml .yml .toml .ipynb .gz .cpp .dll"


def check_suffix(path: Location, *own: str) -> None:
    """Refuse a name that promises another format than that of these suffixes."""
    others = {*mimetypes.MimeTypes().types_map[True], *_TECHNICAL.split()} - {".txt", *own}
    if (suffix := Path(path).suffix.lower()) in others:
        raise WorkbenchError(
            f'This writes {own[0]}, and not {suffix}. Name the file "{Path(path).stem}{own[0]}".'
        )


def write_atomically(path: Location, content: str | bytes) -> None:
    """Replace a file, keeping its permissions, so that a failure leaves the earlier one whole."""
    target = Path(path).resolve()
    if target.is_file() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise WorkbenchError(f'Cannot write "{path}": it is write-protected.')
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
