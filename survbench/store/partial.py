"""Reading the latest results of a finished, running or interrupted run."""

import logging
from collections.abc import Collection
from pathlib import Path

from survbench.errors import InputError
from survbench.store.file import read_results
from survbench.store.job_cache import CACHE_SUFFIX, JobCache
from survbench.store.results import Results
from survbench.warning_records import create_warning

logger = logging.getLogger(__name__)

_INTERRUPTED_NOTE = create_warning(
    "interrupted_run",
    "A later run to this file was interrupted, so these are the previous results. "
    "Run the same command again to resume.",
)


class PartialResults(Results):
    """The jobs that an unfinished run has completed. It is never written to a file."""

    missing_job_count: int


def count_missing_jobs(results: Results) -> int:
    return results.missing_job_count if isinstance(results, PartialResults) else 0


def list_results_files(directory: Path) -> list[Path]:
    """List the results files in `directory`, including those whose first run is unfinished."""
    cached = (cache.with_suffix("") for cache in directory.glob(f"*.h5{CACHE_SUFFIX}"))
    return sorted(
        {*directory.glob("*.h5"), *(path for path in cached if JobCache(path).has_plan())}
    )


def check_final_fits_current(path: Path) -> None:
    """Raise `InputError` if an unfinished run has other data than `path`; else warn of changes."""
    if (plan := JobCache(path).load_plan()) is None:
        return
    hint = "Wait for it, or if it was interrupted, run the same command again to resume."
    if not path.exists():
        raise InputError(f"{path}: its run has not finished, so there is no model yet. {hint}")
    stored = read_results(path, pipelines=())
    if stored.data_hash != plan.header.data_hash:
        raise InputError(
            f"{path}: its models were fitted on earlier data, and the run on the changed data has "
            f"not finished. {hint} To use the earlier models, delete {JobCache(path).path}."
        )
    if stored.fingerprint != plan.header.fingerprint:
        logger.warning(
            "Warning: %s holds the previous run's models, as a later run has not finished. %s",
            path,
            hint,
        )


def read_latest_results(path: Path, pipelines: Collection[str] | None = None) -> Results:
    """Read the jobs finished so far if a run is active or none has finished; else the file."""
    cache = JobCache(path)
    plan = cache.load_plan()
    if plan is None:
        return read_results(path, pipelines)
    # Read the cache first: a run that finishes concurrently moves its jobs from it to the file.
    finished_jobs = {
        job.identity: cache.load_record(job.identity, job.result_type) for job in plan.jobs
    }
    if path.exists():
        merged = read_results(path, pipelines)
        if merged.fingerprint == plan.header.fingerprint:
            return merged
        if not cache.is_locked():
            return merged.model_copy(update={"notes": (*merged.notes, _INTERRUPTED_NOTE)})
        finished_jobs |= {job.identity: job for job in merged.jobs if not job.retry}
    jobs = [
        job.model_copy(update={"model": planned.model, "trials": planned.trials})
        for planned in plan.jobs
        if (job := finished_jobs[planned.identity]) is not None
    ]
    results = PartialResults(**dict(plan.header), missing_job_count=len(plan.jobs) - len(jobs))
    return results.replace_jobs(jobs)
