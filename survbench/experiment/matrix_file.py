"""The cohort's matrix as a memory-mapped file, so that worker processes share one copy."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from survbench.experiment.context import ExperimentContext
from survbench.records import Array


def build_context_loader(
    context: ExperimentContext, scratch_directory: Path
) -> Callable[[], ExperimentContext]:
    """Save the matrix once per session, and return a picklable function that maps it."""
    path = scratch_directory / "x.npy"
    if not path.exists():
        scratch_directory.mkdir(mode=0o700, exist_ok=True)
        np.save(path, context.cohort.x)
    return partial(_map_matrix, _replace_matrix(context, np.empty((0, 0))), path)


def _map_matrix(context: ExperimentContext, path: Path) -> ExperimentContext:
    return _replace_matrix(context, np.asarray(np.load(path, mmap_mode="r")))


def _replace_matrix(context: ExperimentContext, x: Array) -> ExperimentContext:
    return replace(context, cohort=replace(context.cohort, x=x))
