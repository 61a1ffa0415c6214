"""Configuration of the numerical libraries: one thread each, and a compilation cache.

This module does not import JAX, which reads its settings from the environment on import.
"""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from survbench.resources import get_cache_directory

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "PJRT_NPROC",
    ),
    "1",
)
"""Floating-point sums depend on the thread count, so every fit uses one thread on any executor."""

MAX_CACHE_BYTES = 500_000_000
_CACHE_ERROR_PATTERN = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit thread pools in loaded libraries, libraries loaded later, and child processes."""
    previous_values = {name: os.environ.get(name) for name in SINGLE_THREAD_ENVIRONMENT}
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def limit_process_to_one_thread() -> None:
    """Limit thread pools permanently, in a worker that another program started."""
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    threadpool_limits(1)


def evict_cache_entries(directory: Path, max_bytes: int) -> None:
    """Delete the least recently used files beyond `max_bytes`.

    JAX's own size limit needs a file lock, which a network file system may lack.
    """
    with suppress(FileNotFoundError):  # Another process is evicting.
        entries = [(path.stat(), path) for path in directory.iterdir()]
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_atime):
            max_bytes -= status.st_size
            if max_bytes < 0:
                path.unlink()


@cache
def _enable_disk_cache() -> Path | None:
    """Enable JAX's disk cache and return its directory, or None if it cannot be created.

    A directory that the user has configured takes precedence.
    """
    # By default JAX preallocates 75% of GPU memory, so a second process could not start.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = sys.modules.get("jax")
    user_directory = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if user_directory := jax.config.jax_compilation_cache_dir if jax else user_directory:
        return Path(user_directory)
    try:
        cache_directory = get_cache_directory() / "compiled"
        cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Entries are machine code. This fails if another user is the owner.
        cache_directory.chmod(0o700)
        evict_cache_entries(cache_directory, MAX_CACHE_BYTES)
    except OSError:
        return None
    settings = {
        "jax_compilation_cache_dir": str(cache_directory),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    for name, value in settings.items():
        if jax:
            jax.config.update(name, value)
        else:
            os.environ[name.upper()] = str(value)
    return cache_directory


@contextmanager
def use_compilation_cache() -> Iterator[None]:
    """Cache compiled programs on disk, and replace corrupt cache entries.

    JAX warns about a corrupt entry and recompiles, but never overwrites it. Deleting the program's
    entries on that warning lets JAX save the recompiled program.
    """
    cache_directory = _enable_disk_cache()
    with warnings.catch_warnings():
        show_warning = warnings.showwarning

        def handle_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
            cache_error = re.match(_CACHE_ERROR_PATTERN, str(message))
            if cache_error is None:
                show_warning(message, *args, **kwargs)
            elif cache_directory is not None:
                with suppress(OSError):
                    for entry in cache_directory.iterdir():
                        if entry.name.startswith(f"{cache_error[2]}-"):
                            entry.unlink(missing_ok=True)

        warnings.filterwarnings("always", _CACHE_ERROR_PATTERN)
        warnings.showwarning = handle_warning
        yield
