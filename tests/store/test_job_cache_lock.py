"""Locking on a file system without `flock`."""

import errno
import fcntl

import pytest

import survbench
from survbench.store.job_cache import JobCache

KILLED_RUN = (
    "import os, sys, filelock; (lock := filelock.SoftFileLock(sys.argv[1])).acquire(); os._exit(0)"
)


@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_run_locks_without_flock(workspace, monkeypatch, error_number):
    def reject_flock(*_):
        raise OSError(error_number, "flock is not supported")

    monkeypatch.setattr(fcntl, "flock", reject_flock)
    job_cache = JobCache(workspace.results_path)
    job_cache.path.mkdir()
    with job_cache.create_lock() as lock:
        assert job_cache.is_locked()
    assert not job_cache.is_locked()

    workspace.run_python("-c", KILLED_RUN, lock.lock_file, check=True)
    assert (job_cache.path / "soft-lock").exists()
    config = workspace.write_config({"kaplan-meier": {}})
    assert survbench.run(config, workspace.results_path, workers=1).failures.empty
