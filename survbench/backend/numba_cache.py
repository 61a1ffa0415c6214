"""numba compilation with a disk cache that is optional and never stale."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching


class _HomeCacheLocator(caching.UserWideCacheLocator):
    def ensure_cache_path(self) -> None:
        """Without a home directory, numba would create `./~` and load code from it."""
        if not Path(self.get_cache_path()).is_absolute():
            raise OSError("the user has no home directory")
        super().ensure_cache_path()


class _KernelCacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = [
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        _HomeCacheLocator,
    ]


class _KernelCache(caching.FunctionCache):
    """numba stamps only a function's own file, though it compiles in what that file imports."""

    _impl_class = _KernelCacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        inputs = _iter_compiler_inputs(inspect.getmodule(function), set())
        self._cache_file._source_stamp = hashlib.sha256(b"\0".join(inputs)).digest()

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # The disk is full, or the quota is exhausted.
            super().save_overload(sig, data)


def _iter_compiler_inputs(module: Any, visited: set[ModuleType]) -> Iterator[bytes]:
    """Yield the source and constants of `module`, and of the same package's code that it uses."""
    visited.add(module)
    yield Path(module.__file__).read_bytes()
    package_prefix = module.__name__.partition(".")[0] + "."
    for value in list(vars(module).values()):
        owner = inspect.getmodule(value)
        if isinstance(value, np.ndarray | np.generic):
            yield value.tobytes()
        elif isinstance(value, int | float | tuple):
            yield repr(value).encode()
        elif owner and owner not in visited and owner.__name__.startswith(package_prefix):
            yield from _iter_compiler_inputs(owner, visited)


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit(**options)`, with a disk cache if any cache directory is writable."""

    def decorate_function(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(**options)(function)
        with suppress(RuntimeError):  # numba found no writable directory.
            kernel._cache = _KernelCache(function)
        return kernel

    return decorate_function
