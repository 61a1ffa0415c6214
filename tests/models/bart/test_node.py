import os
import re
import subprocess
import sys

import jax
import numpy as np

from survbench.backend.kernels import CPU_COMPILER_OPTIONS, fuse_cpu_kernel
from survbench.models.bart.moves import Moves
from survbench.models.bart.node import Node

RNG = np.random.default_rng(0)
SLOT = RNG.choice(np.uint8([0, 1, 2, 255]), 2048)
BINS = RNG.integers(100, size=2048, dtype=np.uint8)
TERM = RNG.exponential(size=2048).astype(np.float32)
MOVE = Moves(*np.int32([2, 1, 0, 1, 0, 0, 30, 0]))
VALUES = np.float32([0.5, 3])


def compute_sums(slot, bins, move, term, values):
    node = Node.from_move(slot, bins, move)
    return node.count_rows(), node.sum_shifted(term, values), node.sum_scaled(term, values)


def test_node_sums_cover_old_and_proposed_leaves():
    inside, old_values = np.isin(SLOT, [1, 2]), np.where(SLOT == 1, VALUES[1], VALUES[0])
    leaves = np.array([SLOT == 2, SLOT == 1, inside & (BINS <= 30), inside & (BINS > 30)])
    expected = [leaves.sum(axis=1), leaves @ (TERM + old_values), leaves @ (TERM * old_values)]
    np.testing.assert_allclose(compute_sums(SLOT, BINS, MOVE, TERM, VALUES), expected, rtol=1e-5)


def test_sums_are_vectorised_over_materialized_masks(tmp_path):
    """A JAX upgrade can break either property, with equal results but several times slower."""
    environment = {
        # Dump only LLVM IR: XLA's MLIR pass log is not thread-safe and can crash.
        "XLA_FLAGS": f"--xla_dump_to={tmp_path} --xla_dump_emitter_re=llvm",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "JAX_PLATFORMS": "cpu",
    }
    subprocess.run([sys.executable, __file__], env=os.environ | environment, check=True)
    llvm_ir = "".join(file.read_text() for file in tmp_path.glob("*ir-with-opt.ll"))
    # Shifted and scaled sums share the old-leaf reductions: four float sums, plus three counts.
    assert len(re.findall(r"call .*@llvm.vector.reduce.fadd", llvm_ir)) >= 4
    (hlo_path,) = tmp_path.glob("*cpu_after_optimizations.txt")
    loops = [
        computation
        for computation in hlo_path.read_text().split("\n\n")
        if " reduce(" in computation
    ]
    assert len(loops) == 7 and not any("u8[2048]" in loop for loop in loops)


if __name__ == "__main__":
    jax.jit(fuse_cpu_kernel(compute_sums), compiler_options=CPU_COMPILER_OPTIONS)(
        SLOT, BINS, MOVE, TERM, VALUES
    )
