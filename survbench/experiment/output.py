"""A run's access to its results file: locking, saved task results, and archiving."""

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLock, Timeout

from survbench.config.experiment import list_input_files
from survbench.errors import InputError
from survbench.store.atomic import remove_temporary_files, replace_file
from survbench.store.file import read_results, write_results
from survbench.store.job_cache import JobCache
from survbench.store.overwrite import RESULTS_OUTPUT, OverwritePolicy, has_marker
from survbench.store.results import Results, TaskResult
from survbench.store.sections import CorruptFileError

logger = logging.getLogger(__name__)


class ResultsOutput:
    """A locked results file and its job cache. Created by `lock_output`."""

    def __init__(self, path: Path, existing_results: Results | None) -> None:
        self.path = path
        self.job_cache = JobCache(path)
        self.existing_results = existing_results
        existing_jobs = existing_results.jobs if existing_results else ()
        self._results_by_identity = {result.identity: result for result in existing_jobs}
        self._archive_index: dict[str, Path] | None = None

    def find_saved_result(self, identity: str, result_type: type[TaskResult]) -> TaskResult | None:
        """Look up a completed task in the results file, the job cache, then the archived files."""
        result = self._results_by_identity.get(identity)
        if result is None or result.retry:
            result = self.job_cache.load_record(identity, result_type)
            result = result or self._load_from_archive(identity)
        return None if result is None or result.retry else result

    def write_results_file(self, results: Results) -> None:
        """Write the results file, archiving the existing one first if results would be lost."""
        if self.existing_results and _needs_archive(self.existing_results, results):
            archive_path = archive_file(self.path, self.existing_results.fingerprint[:8])
            logger.warning(
                "%s held results for other data, settings or software. They are archived as %s.",
                self.path,
                archive_path,
            )
        write_results(self.path, results)
        self.existing_results = results

    def _load_from_archive(self, identity: str) -> TaskResult | None:
        if self._archive_index is None:
            self._archive_index = {
                result.identity: file
                for file in sorted(_get_archive_directory(self.path).glob("*.h5"))
                for result in _read_task_results(file, pipelines=())
                if not result.retry
            }
        if identity not in self._archive_index:
            return None
        task_results = _read_task_results(self._archive_index[identity], pipelines=None)
        self._results_by_identity |= {
            result.identity: result for result in task_results if not result.retry
        }
        return self._results_by_identity.get(identity)


def _read_task_results(file: Path, pipelines: tuple[()] | None) -> tuple[TaskResult, ...]:
    try:
        return read_results(file, pipelines).jobs
    except InputError:
        return ()


def _needs_archive(old_results: Results, new_results: Results) -> bool:
    def get_result_keys(results: Results) -> set[tuple[str, bool]]:
        return {
            (result.identity, result.trials is None) for result in results.jobs if not result.retry
        }

    is_renamed = old_results.config.name != new_results.config.name
    return is_renamed or not get_result_keys(old_results) <= get_result_keys(new_results)


def _get_archive_directory(path: Path) -> Path:
    return path.with_name(f"{path.name}.earlier")


def archive_file(path: Path, tag: str) -> Path:
    """Copy a results file into `FILE.h5.earlier/`, named by modification time and `tag`."""
    timestamp = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(path.stat().st_mtime))
    archive_path = _get_archive_directory(path) / f"{timestamp}-{Path(tag).name}.h5"
    archive_path.parent.mkdir(exist_ok=True)
    replace_file(archive_path, path.read_bytes())
    shutil.copymode(path, archive_path)
    return archive_path


def _read_existing_results(path: Path, header: Results, force: bool) -> Results | None:
    """Return the results in `path`. Return None if it is missing, corrupt or another format."""
    if not has_marker(path, RESULTS_OUTPUT):
        return None
    try:
        results = read_results(path)
    except CorruptFileError:
        logger.warning("%s is corrupt. It is archived as %s.", path, archive_file(path, "damaged"))
        path.unlink()
        return None
    name = results.config.name
    if name != header.config.name and results.data_hash != header.data_hash and not force:
        raise InputError(
            f"{path}: holds a different experiment, `{name}`, on other data. "
            "Choose another --out path, or add --force to archive it."
        )
    return results


@contextmanager
def lock_output(path: Path, header: Results, force: bool) -> Iterator[ResultsOutput]:
    """Acquire the lock on `path`. Raise `InputError` if the file is not this experiment's."""
    job_cache = JobCache(path)
    OverwritePolicy(list_input_files(header.config), force).check_path(path, RESULTS_OUTPUT)
    job_cache.path.mkdir(parents=True, exist_ok=True)
    lock = job_cache.create_lock()
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        logger.warning("Another run is writing %s. Waiting for it to finish.", path)
        if isinstance(lock, SoftFileLock):
            logger.warning("If that run was killed on another host, delete %s.", lock.lock_file)
        lock.acquire()
    try:
        job_cache.clear_scratch()
        remove_temporary_files(path)
        yield ResultsOutput(path, _read_existing_results(path, header, force))
    finally:
        job_cache.clear_scratch()
        lock.release()
