"""Decoding of text files. docs/file-formats.md has the trial behind the candidate encodings."""

import gzip
from pathlib import Path
from typing import IO

from survbench.errors import InputError

SAMPLE_BYTES = 32_000_000
UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
LEGACY_ENCODINGS = ("cp1252", "gb18030")
"""With cp1250 or cp1251 among the candidates, many Windows-1252 tables are misread."""


def detect_encoding(content: bytes, legacy_encodings: tuple[str, ...] = LEGACY_ENCODINGS) -> str:
    """Return the codec name for `content`. ASCII is reported as its superset, UTF-8."""
    import chardet

    result = chardet.detect(
        content,
        include_encodings=UNICODE_ENCODINGS + legacy_encodings,
        max_bytes=SAMPLE_BYTES,
        compat_names=False,
    )
    return (result["encoding"] or "ascii").replace("ascii", "utf-8")


def open_binary(path: Path) -> IO[bytes]:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # type: ignore[return-value]


def read_text(path: Path) -> str:
    """Return the whole of a text file that is not a table, such as a GMT file."""
    try:
        with open_binary(path) as stream:
            content = stream.read()
        return content.decode(detect_encoding(content))
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: cannot be read ({error}).") from None
    except UnicodeError:
        raise InputError(f"{path}: cannot be decoded as text. Save it as UTF-8.") from None
