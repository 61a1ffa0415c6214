"""The directory that caches finished jobs until they are merged into the results file."""

import errno
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from survbench.errors import InputError
from survbench.records import Record
from survbench.store.atomic import replace_file
from survbench.store.plan import RunPlan
from survbench.store.results import TaskResult
from survbench.store.sections import build_file_image, open_sections

if TYPE_CHECKING:
    from filelock import BaseFileLock

CACHE_SUFFIX = ".jobs"
_FORMAT_NAME = "survbench job"
_PLAN_NAME = "plan"
_FLOCK_UNSUPPORTED_ERRORS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


class JobCache:
    """`FILE.h5.jobs/`. Writing requires its lock; reading does not."""

    def __init__(self, results_file: Path) -> None:
        results_file = results_file.resolve()  # Symlinks to one file share a lock.
        self.path = results_file.with_name(results_file.name + CACHE_SUFFIX)
        self.scratch_directory = self.path / "scratch"

    def create_lock(self) -> BaseFileLock:
        """Create the lock, which the OS releases when its process dies.

        On a file system without `flock`, the lock is the existence of a file. If its process dies,
        a later run on the same host removes it.
        """
        from filelock import FileLock, SoftFileLock

        lock = FileLock(self.path / "lock", fallback_to_soft=False)
        try:
            with lock.acquire(blocking=False):
                pass
        except OSError as error:  # Any other error recurs when the caller acquires the lock.
            if error.errno in _FLOCK_UNSUPPORTED_ERRORS:
                return SoftFileLock(self.path / "soft-lock")
        return lock

    def is_locked(self) -> bool:
        from filelock import Timeout

        try:
            with self.create_lock().acquire(blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # The directory is read-only or belongs to another user.
            return False

    def save_job(self, job: TaskResult) -> None:
        self._write_record(job.identity, job)

    def load_record[RecordT: Record](
        self, identity: str, record_type: type[RecordT]
    ) -> RecordT | None:
        """Load a cached record. Return None if it is missing or corrupt, so that it is rerun."""
        try:
            with open_sections(self._get_path(identity), _FORMAT_NAME) as reader:
                return record_type.model_validate(reader.read_section("job"))
        except InputError:
            return None

    def save_plan(self, plan: RunPlan) -> None:
        self._write_record(_PLAN_NAME, plan)

    def load_plan(self) -> RunPlan | None:
        return self.load_record(_PLAN_NAME, RunPlan)

    def has_plan(self) -> bool:
        return self._get_path(_PLAN_NAME).is_file()

    def remove_jobs(self, identities: Iterable[str]) -> None:
        """Remove the plan and then these jobs, after they are merged into the results file."""
        for name in (_PLAN_NAME, *identities):
            self._get_path(name).unlink(missing_ok=True)

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch_directory, ignore_errors=True)

    def _get_path(self, name: str) -> Path:
        return self.path / f"{Path(name).name}.h5"

    def _write_record(self, name: str, record: Record) -> None:
        image = build_file_image(_FORMAT_NAME, {"job": record.model_dump()})
        replace_file(self._get_path(name), image, durable=False)
