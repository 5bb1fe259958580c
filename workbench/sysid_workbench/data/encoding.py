"""A file's bytes as text."""

import io

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")


def as_text(content: bytes, encoding: str | None = None) -> str:
    """Returns a file's `content` as text with plain line ends, in its own or this `encoding`."""
    import chardet

    encoding = encoding or chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    return io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8", errors="replace").read()
