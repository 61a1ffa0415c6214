"""The rule for replacing a file: never an input, and only an earlier output of the same kind."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from survbench.errors import InputError, build_write_error
from survbench.store.atomic import replace_file

MARKER_SEARCH_BYTES = 2**20
"""A marker lies within this distance of the start or the end of its file."""


class OutputKind(NamedTuple):
    title: str
    """A noun phrase for error messages."""
    marker: bytes
    """A regular expression that matches every output of this kind."""


RESULTS_OUTPUT = OutputKind("a survbench results file", rb"(?s)\A\x89HDF.*?survbench results")


def has_marker(path: Path, kind: OutputKind) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        content = file.read(MARKER_SEARCH_BYTES)
        file.seek(max(file.tell(), path.stat().st_size - MARKER_SEARCH_BYTES))
        return re.search(kind.marker, content + file.read()) is not None


@dataclass(frozen=True)
class OverwritePolicy:
    inputs: Sequence[Path] = ()
    """The files that the command, or the experiment behind its results, reads."""
    force: bool = False

    def check_path(self, path: Path, kind: OutputKind) -> None:
        """Raise `InputError` if writing a `kind` to `path` would destroy another file."""
        try:
            if path.is_dir():
                raise InputError(f"{path}: is a directory. Choose a file path for the output.")
            if self.force or not path.is_file() or path.stat().st_size == 0:
                return
            if self._is_input(path):
                reason = "is an input of this study"
            elif not has_marker(path, kind):
                reason = f"exists and is not {kind.title}"
            else:
                return
        except OSError as error:
            raise build_write_error(path, error) from error
        raise InputError(
            f"{path}: {reason}, so it was not modified. "
            "Move it, choose another path, or add --force to replace it."
        )

    def write_file(self, path: Path, content: bytes, kind: OutputKind) -> None:
        """Check `path`, create its directory, and write it atomically."""
        self.check_path(path, kind)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, content)
        except OSError as error:
            raise build_write_error(path, error) from error

    def _is_input(self, path: Path) -> bool:
        for input_path in self.inputs:
            with suppress(OSError):  # The inputs of a copied results file may not exist here.
                if path.samefile(input_path):
                    return True
        return False
