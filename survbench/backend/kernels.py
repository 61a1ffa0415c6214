"""Compile a JAX function into one CPU kernel."""

from collections.abc import Callable
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from numpy.typing import ArrayLike

from survbench.backend.devices import get_platform

CPU_COMPILER_OPTIONS = {
    # By default XLA splits a reduction, or calls a library that a fused kernel cannot call.
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_prefer_vector_width": 512,
}
"""`compiler_options` for the outermost `jax.jit` of a program that uses `fuse_cpu_kernel`."""


def is_cpu_backend() -> bool:
    return get_platform() == "cpu"


def get_device() -> jax.Device:
    """Return the first device of the current thread's platform."""
    return jax.devices(get_platform())[0]


def fuse_cpu_kernel[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Wrap `function` so that its loops and operations compile to a single CPU kernel.

    XLA's CPU runtime dispatches each operation separately, and for small arrays that overhead
    dominates. The metadata set here is what XLA sets on its own small loops. `function` must not
    sort, scatter or make custom calls. On other devices it is only jitted.
    """

    def call_fused(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result = jax.jit(function)(*args, **kwargs)
        if not is_cpu_backend():
            return result
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return call_fused


def materialize_arrays[Arrays](arrays: Arrays) -> Arrays:
    """Return `arrays` unchanged, written to memory once on a CPU instead of recomputed per use.

    This also splits a long fused loop into short ones, which the CPU can pipeline.
    """
    if not is_cpu_backend():
        return arrays
    return set_xla_metadata(jax.jit(jax.lax.optimization_barrier)(arrays), inlineable="false")


def to_device(values: ArrayLike, dtype: type[np.generic] = np.float32) -> jax.Array:
    """Convert `values` to an input of a compiled function. NumPy casts, since JAX would compile.

    With a GPU the array stays on the host until its batch runs, so that pending fits hold no device
    memory.
    """
    array = np.asarray(values, dtype)
    return jax.device_put(array, get_device()) if is_cpu_backend() else cast(jax.Array, array)


def materialize_index(index: jax.Array) -> jax.Array:
    """Return the small non-negative `index` unchanged, evaluated exactly once.

    XLA duplicates a cheap computation into each consumer, and the copies can round differently, so
    consumers can disagree about a near-tie comparison. A loop prevents the duplication;
    `optimization_barrier` does not.
    """
    return jax.lax.while_loop(lambda count: count < index, lambda count: count + 1, jnp.int32(0))
