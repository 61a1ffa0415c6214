"""An HDF5 file of named sections, each a JSON record, its arrays and their checksum."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from survbench.errors import InputError
from survbench.records import Array
from survbench.store.serialization import RECORD_DATASET, deserialize_value, serialize_value

FORMAT_VERSION = 2

_LAYOUT_GUIDE = (
    "Each group holds `record`, a JSON text, and the arrays that it points into: "
    '{"$": "array", "dataset": D, "start": a, "stop": b} is rows a to b - 1 of D, from 0.'
)


class CorruptFileError(InputError):
    """A file that is truncated, modified, or not written by survbench."""


def _compute_checksum(text: bytes, arrays: Mapping[str, Array]) -> bytes:
    digest = hashlib.sha256(text)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest().encode()


def build_file_image(format_name: str, sections: Mapping[str, Any]) -> memoryview:
    """Build the file in memory, because HDF5 cannot close a file on a full disk."""
    image = io.BytesIO()
    # The 1.8 layout is the oldest with checksums on HDF5's own structures. Variable-length
    # strings have none, so all text has a fixed length.
    with h5py.File(image, "w", libver=("v108", "v108")) as file:
        file.attrs["format"] = np.bytes_(format_name)
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["guide"] = np.bytes_(_LAYOUT_GUIDE)
        for name, value in sections.items():
            text, arrays = serialize_value(value)
            group = file.create_group(name)
            group.attrs["sha256"] = np.bytes_(_compute_checksum(text, arrays))
            group[RECORD_DATASET] = np.bytes_(text)
            for key, array in arrays.items():
                group[key] = array
    return image.getbuffer()


def _read_section(group: h5py.Group) -> Any:
    arrays = {name: dataset[()] for name, dataset in group.items()}
    text = bytes(arrays.pop(RECORD_DATASET))
    if _compute_checksum(text, arrays) != group.attrs["sha256"]:
        raise ValueError(f"the checksum of {group.name} does not match")
    return deserialize_value(text, arrays)


class SectionReader(NamedTuple):
    file: h5py.File
    format_version: int

    def read_section(self, name: str) -> Any:
        return _read_section(self.file[name])


@contextmanager
def open_sections(path: Path, format_name: str) -> Iterator[SectionReader]:
    """Open a file for reading. Errors in the block become `CorruptFileError`."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    try:
        # A stream bypasses HDF5's lock, which atomic replacement makes unnecessary. A path with
        # `locking=False` would fail if the caller already has the file open with a lock.
        with stream, h5py.File(stream, "r") as file:
            version = int(file.attrs.get("format_version", 0))
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {version}, and this survbench reads up to "
                    f"{FORMAT_VERSION}. Upgrade survbench to open it."
                )
            if file.attrs.get("format") != format_name.encode():
                raise ValueError("its `format` attribute does not match")
            yield SectionReader(file, version)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise CorruptFileError(
            f"{path}: is corrupt, or is not a {format_name} file ({cause}). "
            "Restore it from a copy, or run the experiment again."
        ) from error
