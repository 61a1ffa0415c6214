"""Run many calls of one compiled function: serially on a CPU, and batched on a GPU."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import jax
import numpy as np

from survbench.backend import kernels
from survbench.backend.call_batcher import Call, submit_calls
from survbench.backend.devices import use_platform

MAX_BATCH_SIZE = 256
MAX_BATCH_BYTES = 2**28
"""Per batch, unless a single call exceeds it. Larger batches would be mostly padding."""


def map_calls[Result](
    function: Callable[..., Result],
    calls: Iterable[tuple],
    work_bytes: int,
    **static_arguments: Hashable,
) -> Iterator[Result]:
    """Yield `function(*arguments, **static_arguments)` for each tuple in `calls`.

    Computation is in single precision, and results are NumPy arrays. `work_bytes` estimates the
    memory that one call needs in addition to its arguments.
    """
    if kernels.is_cpu_backend():
        bound_function = partial(function, **static_arguments)
        return (_call_and_fetch(bound_function, arguments) for arguments in calls)

    def build_call(arguments: tuple) -> Call:
        leaves, treedef = jax.tree.flatten(arguments)
        arrays = [np.asarray(leaf) for leaf in leaves]
        max_call_count = MAX_BATCH_BYTES // (work_bytes + sum(array.nbytes for array in arrays))
        batch_size = 2 ** (min(max(max_call_count, 1), MAX_BATCH_SIZE).bit_length() - 1)
        shapes = tuple((array.shape, array.dtype) for array in arrays)
        static_items = tuple(static_arguments.items())
        return Call(_BatchRunner(function, static_items, treedef, shapes, batch_size), arrays)

    return iter(submit_calls([build_call(arguments) for arguments in calls]))


@dataclass(frozen=True)
class _BatchRunner:
    """Runs calls that share a compiled program.

    Every batch is padded to `batch_size`, so there is one compilation, and a call's rounding does
    not depend on the number of pending calls.
    """

    function: Callable[..., Any]
    static_arguments: tuple[tuple[str, Hashable], ...]
    treedef: Any
    shapes: tuple
    batch_size: int

    def __call__(self, calls: list[list[np.ndarray]]) -> list[Any]:
        return [
            result
            for batch in batched(calls, self.batch_size, strict=False)
            for result in self._run_batch(batch)
        ]

    def _run_batch(self, calls: tuple[list[np.ndarray], ...]) -> list[Any]:
        padded_calls = calls + calls[:1] * (self.batch_size - len(calls))
        stacked = self.treedef.unflatten(map(np.stack, zip(*padded_calls, strict=True)))
        # By default a GPU's matrix products round their inputs to three digits.
        with use_platform("gpu"), jax.default_matmul_precision("float32"):
            results = _call_and_fetch(
                jax.vmap(partial(self.function, **dict(self.static_arguments))), stacked
            )
        return [
            jax.tree.map(partial(np.take, indices=k, axis=0), results) for k in range(len(calls))
        ]


def _call_and_fetch[Result](function: Callable[..., Result], arguments: tuple) -> Result:
    with jax.enable_x64(False), jax.default_device(kernels.get_device()):
        return jax.device_get(function(*arguments))
