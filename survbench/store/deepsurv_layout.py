"""The HDF5 layout in which DeepSurv's authors released their data sets."""

from pathlib import Path

import h5py
import numpy as np

from survbench.errors import InputError
from survbench.records import Array

_SPLIT_NAMES = ("train", "valid", "test")
_MAX_DATASET_BYTES = 4e9


def read_deepsurv_layout(path: Path) -> dict[str, Array]:
    """Read the columns x0, x1, ..., `t`, `e`, `split` and, if `hr` is stored, `true_risk`."""
    with h5py.File(path, "r") as file:
        splits = {name: _read_split(file[name], path) for name in _SPLIT_NAMES if name in file}
    if len({split["x"].shape[1] for split in splits.values()}) != 1:
        raise _build_layout_error(path)
    keys = set.intersection(*map(set, splits.values()))
    arrays = {key: np.concatenate([split[key] for split in splits.values()]) for key in keys}
    columns = {f"x{index}": column for index, column in enumerate(arrays["x"].T)}
    columns |= {"t": arrays["t"], "e": arrays["e"]}
    columns["split"] = np.repeat(list(splits), [len(split["t"]) for split in splits.values()])
    return columns | ({"true_risk": arrays["hr"]} if "hr" in keys else {})


def _read_split(group: h5py.Group, path: Path) -> dict[str, Array]:
    items = {key: group.get(key) for key in ("x", "t", "e", "hr")} if hasattr(group, "get") else {}
    datasets = {
        key: item
        for key, item in items.items()
        if isinstance(item, h5py.Dataset)
        and item.dtype.kind in "biuf"
        and item.nbytes < _MAX_DATASET_BYTES
    }
    if not {"x", "t", "e"} <= set(datasets) or datasets["x"].ndim != 2:
        raise _build_layout_error(path)
    x = datasets.pop("x")[()]
    if any(item.size != len(x) for item in datasets.values()):
        raise _build_layout_error(path)
    return {"x": x} | {key: np.ravel(item[()]) for key, item in datasets.items()}


def _build_layout_error(path: Path) -> InputError:
    return InputError(
        f"{path}: not in DeepSurv's layout, which has groups `train` and `test`, each with a "
        "matrix `x` and vectors `t` and `e` of the same length. Save the table as CSV."
    )
