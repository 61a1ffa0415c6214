"""Hashes of everything that determines a result: values, source code and library versions."""

import hashlib
import platform
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from survbench.models.registry import BUILT_IN_MODELS, load_model_class
from survbench.source_hash import hash_numerical_code, hash_sources
from survbench.store.serialization import serialize_value

_LIBRARIES = (
    *("survbench", "numpy", "scipy", "pandas", "jax", "jaxlib", "numpyro", "optax"),
    *("numba", "llvmlite", "lifelines", "lightgbm", "optuna"),
)


def compute_hash(*values: Any) -> str:
    """Return a 32-digit hexadecimal hash of nested JSON values and arrays."""
    text, arrays = serialize_value(values)
    hasher = hashlib.sha256(text)
    for array in arrays.values():
        hasher.update(f"{array.dtype.str} {array.shape}".encode() + array.tobytes())
    return hasher.hexdigest()[:32]


@cache
def get_numerical_versions() -> dict[str, str]:
    """Return library versions and the source hash. Any change invalidates saved task results."""
    return {name: version(name) for name in _LIBRARIES} | {"fitting code": hash_numerical_code()}


def get_all_versions() -> dict[str, str]:
    """Return the software versions that a results file records."""
    return get_numerical_versions() | {"h5py": version("h5py"), "python": platform.python_version()}


def hash_plugin_code(model_type: str) -> str:
    """Hash the package or module that defines a plugin model. Empty for a built-in model."""
    if model_type in BUILT_IN_MODELS:
        return ""
    return _hash_defining_package(load_model_class(model_type))


@cache
def _hash_defining_package(model: type) -> str:
    """Cached by class: reloading an edited module creates a new class, and so a new hash."""
    top_module = sys.modules[model.__module__.partition(".")[0]]
    directories = getattr(top_module, "__path__", ())
    files = [file for directory in directories for file in Path(directory).rglob("*.py")]
    return hash_sources(files or [Path(str(top_module.__file__))])
