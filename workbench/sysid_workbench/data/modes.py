"""A controller's mode, as control systems spell it."""

import re
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError

_AUTOMATIC = re.compile(r"a|aut\w*|r?cas\w*|b?cas\w*|rsp|rem\w*|closed|true|on|0*[1-9]\d*(?:\.0*)?")
_MANUAL = re.compile(r"m|i?man\w*|hand|lo|rout|track\w*|trk|o/?s|oos|open|false|off|0+(?:\.0*)?")
_UNKNOWN = re.compile(r"|nan|none|<na>|n/?a|null|bad.*|unavailable|unknown|-+")


def as_mode(values: Any, label: str = "mode") -> Array:
    """1 where a controller moves the input, 0 in manual, and NaN where that is unknown."""
    import pandas as pd

    codes, distinct = pd.factorize(np.ravel(np.asarray(values)))
    known = [_mode(str(each).strip().lower(), label) for each in distinct]
    return np.asarray(np.append(known, np.nan)[codes])


def _mode(text: str, label: str) -> float:
    for pattern, value in ((_AUTOMATIC, 1.0), (_MANUAL, 0.0), (_UNKNOWN, np.nan)):
        if pattern.fullmatch(text):
            return value
    raise WorkbenchError(
        f'The {label} has the value "{text[:40]}". Write AUTO or CAS where a controller acts and '
        "MAN where it does not, or 1 and 0."
    )
