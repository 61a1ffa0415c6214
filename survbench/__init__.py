"""Survival experiments from one YAML file: `run`, `tune` and `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survbench.api import load, run, tune
    from survbench.api.estimator import SurvivalEstimator
    from survbench.errors import InputError

__all__ = ["InputError", "SurvivalEstimator", "load", "run", "tune"]


def __getattr__(name: str) -> Any:
    """Import the public names lazily, which keeps `--help` fast."""
    if name == "SurvivalEstimator":
        return import_module("survbench.api.estimator").SurvivalEstimator
    if name in __all__:
        return getattr(import_module("survbench.api"), name)
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
