"""The disk cache of numba kernels."""

import importlib
import pwd
import sys

import pytest
from numba.core import caching

from survbench import source_hash
from survbench.backend import environment

KERNEL_SOURCE = """
from survbench.backend.numba_cache import compile_kernel
from kernels.constants import SCALE

@compile_kernel()
def scale_value(value):
    return SCALE * value
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Return a function that imports the kernel afresh, with a constant from another file."""
    (package := tmp_path / "kernels").mkdir()
    (package / "scaling.py").write_text(KERNEL_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def import_kernel(scale):
        (package / "constants.py").write_text(f"SCALE = {scale}\n")
        importlib.invalidate_caches()
        return importlib.import_module("kernels.scaling").scale_value

    def call_kernel(scale):
        try:
            kernel = import_kernel(scale)
            return kernel(1), sum(kernel.stats.cache_hits.values())
        finally:
            for name in ("kernels", "kernels.constants", "kernels.scaling"):
                sys.modules.pop(name, None)

    return call_kernel


def raise_os_error(*_):
    raise OSError


def test_imported_constant_invalidates_cache(load_kernel):
    assert [load_kernel(scale) for scale in (2, 2, 3)] == [(2, 0), (2, 1), (3, 0)]


@pytest.mark.parametrize(
    ("owner", "method"),
    [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "save")],
    ids=["read-only directories", "full disk"],
)
def test_kernel_runs_without_writable_cache(load_kernel, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, raise_os_error)
    assert [load_kernel(2), load_kernel(2)] == [(2, 0), (2, 0)]


def test_no_cache_is_written_without_home_directory(load_kernel, monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delitem(sys.modules, "jax", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setattr(caching.InTreeCacheLocator, "ensure_cache_path", raise_os_error)
    monkeypatch.chdir(tmp_path)
    assert load_kernel(2) == (2, 0)
    assert environment._enable_disk_cache.__wrapped__() is None
    assert len(source_hash.hash_sources([tmp_path / "kernels" / "scaling.py"])) == 32
    assert [path.name for path in tmp_path.iterdir()] == ["kernels"]
