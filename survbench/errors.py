"""Exceptions that are reported to the user without a traceback."""

import errno
from pathlib import Path


class InputError(Exception):
    """An invalid config, data file or results file. The message names the file, key and fix."""


class FitError(Exception):
    """A single fit failed. Its cause is recorded and the other fits continue."""


class SettingError(InputError):
    """An invalid setting, raised where the config path is unknown. The caller adds the path."""


class StorageError(Exception):
    """Results could not be written, usually because the disk is full."""


def build_write_error(path: Path | str, error: OSError, next_step: str = "try again") -> Exception:
    """Return `InputError` for an invalid or forbidden path, and `StorageError` otherwise."""
    message = f"{path}: cannot be written ({error.strerror or error})."
    path_errors = PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError
    if isinstance(error, path_errors) or error.errno in (errno.EROFS, errno.ENAMETOOLONG):
        return InputError(f"{message} Choose another path, or fix its permissions.")
    return StorageError(f"{message} Free some disk space and {next_step}.")
