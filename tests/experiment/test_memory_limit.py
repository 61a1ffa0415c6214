"""Memory limits of control groups, in a simulated file system."""

import psutil
import pytest

from survbench.experiment.memory_limit import get_total_memory_bytes


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 1000}),
        (
            "0::/slurm/job_7/step_0",
            {
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/memory.max": 1000,
                "slurm/job_8/memory.max": 10,
                "slurm/memory.max": 5000,
            },
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n0::/",
            {
                "memory/slurm/job_7/step_0/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job_7/memory.limit_in_bytes": 1000,
            },
        ),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 1000}),
    ],
    ids=["v2 container", "v2 nested", "v1 nested", "v1 container"],
)
def test_smallest_ancestor_limit_applies(tmp_path, groups, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert get_total_memory_bytes(tmp_path) == 1000


def test_machine_memory_applies_without_control_groups(tmp_path):
    assert get_total_memory_bytes(tmp_path) == psutil.virtual_memory().total
