"""Atomic file replacement: readers see either the complete old or the complete new content."""

import os
import secrets
import shutil
import zlib
from contextlib import suppress
from pathlib import Path


def replace_file(path: Path, content: bytes | memoryview, *, durable: bool = True) -> None:
    """Write `content` atomically. `durable` syncs the file and its directory to the disk."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_bytes(content)
        return
    path = path.resolve()  # Replace a symlink's target, not the symlink.
    temporary_path = path.with_name(f"{_get_temporary_prefix(path)}{secrets.token_hex(4)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():  # Keep any restrictive permissions on patient data.
                shutil.copymode(path, temporary_path)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    if durable:
        _sync_directory(path.parent)


def remove_temporary_files(path: Path) -> None:
    """Remove what killed writers of `path` left behind. The caller must be its only writer."""
    path = path.resolve()
    for temporary_path in path.parent.glob(f"{_get_temporary_prefix(path)}*.tmp"):
        temporary_path.unlink()


def _get_temporary_prefix(path: Path) -> str:
    """Hash the name, which may already have the maximum length."""
    return f".survbench-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _sync_directory(directory: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a directory.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
