"""The memory that this process may use: the machine's, or its control group's if that is less."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def get_total_memory_bytes(root: Path = Path("/")) -> float:
    """`root` is the directory that holds `proc` and `sys`."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):  # Only Linux has control groups.
        for path in _iter_limit_files(root):
            with suppress(OSError, ValueError):  # The file is absent, or holds `max`.
                limits.append(int(path.read_text()))
    return min(limits)


def _iter_limit_files(root: Path) -> Iterator[Path]:
    """Yield the limit file of this process's group and of each ancestor, in cgroup v2 and v1.

    SLURM limits the job's group, and runs the process in a nested one.
    """
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group_path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group = PurePosixPath(group_path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for directory in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / directory / name
