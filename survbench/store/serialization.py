"""Serialization of nested values as strict JSON plus named arrays.

A value that JSON cannot represent becomes an object with the key `$`. Arrays at the same key path,
such as the `risk` of every fit, are concatenated along axis 0, so 600 fits need only a few HDF5
reads. The JSON stores each array's row range.
"""

import json
import math
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from survbench.records import Array

RECORD_DATASET = "record"
"""The dataset name reserved for the JSON text."""

_SAFE_KEY = re.compile(r"[a-z][a-z0-9_]{0,39}")


class _ArrayPools:
    """Groups arrays by name, dtype and trailing shape, in insertion order."""

    def __init__(self) -> None:
        self.names: dict[tuple[Any, ...], str] = {}
        self.chunks: dict[str, list[Array]] = {RECORD_DATASET: []}
        self.row_counts: dict[str, int] = {}

    def add_array(self, base_name: str, array: Array) -> dict[str, Any]:
        """Append `array` to its pool and return the JSON reference to it."""
        pool_key = (base_name, array.dtype, array.shape[1:])
        if pool_key not in self.names:
            name, suffix = base_name, 1
            while name in self.chunks:
                suffix += 1
                name = f"{base_name}.{suffix}"
            self.names[pool_key], self.chunks[name], self.row_counts[name] = name, [], 0
        name = self.names[pool_key]
        start = self.row_counts[name]
        self.chunks[name].append(array)
        self.row_counts[name] += len(array)
        return {"$": "array", "dataset": name, "start": start, "stop": self.row_counts[name]}


def _join_dataset_name(name: str, key: Any) -> str:
    """Extend a dataset name. User-defined keys can be any text, so unsafe ones become `item`."""
    part = key if isinstance(key, str) and _SAFE_KEY.fullmatch(key) else "item"
    return f"{name}.{part}" if name else part


def _encode_value(value: Any, name: str, pools: _ArrayPools) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$": "number", "value": repr(value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [_encode_value(item, name, pools) for item in value]
    if isinstance(value, Mapping):
        items = {
            key: _encode_value(item, _join_dataset_name(name, key), pools)
            for key, item in value.items()
        }
        if all(isinstance(key, str) and key != "$" for key in items):
            return items
        pairs = [[_encode_value(key, name, pools), item] for key, item in items.items()]
        return {"$": "mapping", "items": pairs}
    if isinstance(value, PurePath):
        return str(value)
    if not isinstance(value, np.ndarray):
        raise TypeError(
            f"{name} has type {type(value).__name__}; only arrays and JSON can be stored"
        )
    if value.dtype.kind in "UO":
        return {"$": "text", "shape": value.shape, "values": value.astype(str).ravel().tolist()}
    if value.dtype.kind not in "biufcS":
        raise TypeError(f"{name} has dtype {value.dtype}, which cannot be stored")
    if value.ndim == 0:
        return pools.add_array(name or "item", value[None]) | {"$": "scalar"}
    return pools.add_array(name or "item", value)


def serialize_value(value: Any) -> tuple[bytes, dict[str, Array]]:
    """Serialize `value` to ASCII JSON and the C-contiguous arrays that the JSON references."""
    pools = _ArrayPools()
    text = json.dumps(_encode_value(value, "", pools), allow_nan=False, separators=(",", ":"))
    arrays = {
        name: np.ascontiguousarray(np.concatenate(chunks) if len(chunks) > 1 else chunks[0])
        for name, chunks in pools.chunks.items()
        if chunks
    }
    return text.encode("ascii"), arrays


def deserialize_value(text: bytes, arrays: Mapping[str, Array]) -> Any:
    """Invert `serialize_value`. Tuples are returned as lists, and paths as strings."""

    def decode_object(item: dict[str, Any]) -> Any:
        match item.get("$"):
            case None:
                return item
            case "array":
                return arrays[item["dataset"]][item["start"] : item["stop"]]
            case "scalar":
                return arrays[item["dataset"]][item["start"], ...]
            case "number":
                return float(item["value"])
            case "text":
                return np.array(item["values"], dtype=str).reshape(item["shape"])
            case "mapping":
                return {tuple(k) if isinstance(k, list) else k: v for k, v in item["items"]}
            case tag:
                raise ValueError(f"unknown `$` tag {tag!r}")

    return json.loads(text, object_hook=decode_object)
