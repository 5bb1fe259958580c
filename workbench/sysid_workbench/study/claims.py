"""A mark that other processes can see, and that ends with its own, even in a crash.

It is SQLite's lock on an empty file, since the standard library has no other for every system.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path


def claim(path: Path) -> sqlite3.Connection:
    """The claim lasts until the connection is closed."""
    connection = sqlite3.connect(path, timeout=1, check_same_thread=False)
    with suppress(sqlite3.OperationalError):  # A share without locks must still get its copy.
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    return connection


def is_claimed(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=0, uri=True)) as reader:
            reader.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
