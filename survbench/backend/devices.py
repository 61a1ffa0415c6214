"""The device on which the current thread's JAX models are fitted. Importing this loads no JAX."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Literal

from survbench.backend.environment import use_compilation_cache
from survbench.errors import SettingError

type Platform = Literal["cpu", "gpu"]

_platform: ContextVar[Platform] = ContextVar("platform", default="cpu")


def get_platform() -> Platform:
    return _platform.get()


@contextmanager
def use_platform(platform: Platform) -> Iterator[None]:
    token = _platform.set(platform)
    try:
        yield
    finally:
        _platform.reset(token)


def check_gpu() -> None:
    """Raise `SettingError` unless JAX can use a GPU on this machine."""
    cause = "no GPU plug-in of JAX is installed"
    if find_spec("jax_plugins") is not None:
        with use_compilation_cache():
            import jax

            try:
                jax.devices("gpu")
                return
            except (RuntimeError, AssertionError) as error:
                cause = f"JAX could not start one ({error!r})"
    raise SettingError(
        f"`device` is `gpu`, but {cause}. Install a GPU build of JAX, or set `device: cpu`."
    )
