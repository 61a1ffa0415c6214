"""AnnData's HDF5 layout (`.h5ad`, anndata 0.7 and later): samples in `obs`, genes in `var`."""

from pathlib import Path

import h5py
import numpy as np

from survbench.errors import InputError
from survbench.records import Array

INDEX_NAME = "sample"
"""The name given to an index that has none."""


def read_anndata_shape(path: Path) -> tuple[int, int]:
    """Return the sample count and the gene count."""
    with h5py.File(path, "r") as file:
        if not all(isinstance(file.get(key), h5py.Group) for key in ("obs", "var")):
            raise InputError(
                f"{path}: has no groups `obs` and `var`. Save it again with anndata 0.7 or later."
            )
        indices = (file[key][file[key].attrs["_index"]] for key in ("obs", "var"))
        sample_count, gene_count = (
            len(index["values"] if isinstance(index, h5py.Group) else index) for index in indices
        )
    return sample_count, gene_count


def read_anndata_frame(path: Path, key: str) -> dict[str, Array]:
    """Return the columns of `obs` or `var`, index first. Text columns have dtype object."""
    with h5py.File(path, "r") as file:
        group = file[key]
        names = [group.attrs["_index"], *group.attrs.get("column-order", ())]
        return {INDEX_NAME if n == "_index" else n: _read_column(group[n]) for n in names}


def read_anndata_matrix(path: Path) -> Array:
    """Return `X` as a dense float64 array, shape (samples, genes)."""
    from scipy import sparse

    shape = read_anndata_shape(path)
    with h5py.File(path, "r") as file:
        item = file.get("X")
        if isinstance(item, h5py.Dataset) and item.shape == shape:
            return item.astype(np.float64)[()]
        if not isinstance(item, h5py.Group):
            raise InputError(f"{path}: has no matrix `X` of shape {shape}. Copy a layer to `X`.")
        is_csc = item.attrs["encoding-type"] == "csc_matrix"
        arrays = item["data"].astype(np.float64)[()], item["indices"][()], item["indptr"][()]
    try:
        matrix = (sparse.csc_array if is_csc else sparse.csr_array)(arrays, shape=shape)
        matrix.check_format()
    except ValueError as error:
        raise OSError(error) from None
    return matrix.toarray()


def _read_column(item: h5py.Dataset | h5py.Group) -> Array:
    if isinstance(item, h5py.Group) and "mask" in item:
        values = _read_column(item["values"])
        return _take_or_missing(values, np.where(item["mask"][()], -1, np.arange(len(values))))
    if isinstance(item, h5py.Group):
        categories, codes = item["categories"], item["codes"]
    elif "categories" in item.attrs:  # anndata 0.7
        categories, codes = item.file[item.attrs["categories"]], item
    else:
        return item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]
    return _take_or_missing(_read_column(categories), codes[()])


def _take_or_missing(values: Array, indices: Array) -> Array:
    """Return `values[indices]`, where the index -1 gives a missing value."""
    return np.append(values, np.array([None if values.dtype == object else np.nan]))[indices]
