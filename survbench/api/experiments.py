"""Creating, checking, running and tuning an experiment."""

# Without this, `inspect.signature` evaluates names imported only under TYPE_CHECKING.
from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survbench.api.results_file import RESULTS_DIRECTORY, ResultsFile
from survbench.errors import InputError, SettingError
from survbench.execution.progress import PRINTS_PROGRESS_LINES
from survbench.store.overwrite import OutputKind, OverwritePolicy

if TYPE_CHECKING:
    from survbench.config.experiment import ExperimentConfig
    from survbench.store.results import Results

    Config = str | Path | Mapping[str, Any] | ExperimentConfig

logger = logging.getLogger(__name__)


def run(
    config: Config,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    force: bool = False,
    progress: bool = False,
) -> ResultsFile:
    """Fit and score every model, reusing any finished jobs in `out`.

    `config` is a YAML file, a shipped config's name or a mapping of the same form. `out` defaults
    to `results/<name>.h5`, and `workers` to every core. `cluster` is a Dask scheduler's address.
    A failed fit does not raise; it is listed in the result's `failures` table.
    With `force`, `out` may be a file of another kind, or hold another experiment.
    With `progress`, progress is printed even if stderr is not a terminal.
    """
    from survbench.experiment.run import run_experiment

    with _open_experiment(config) as experiment, PRINTS_PROGRESS_LINES.set(progress):
        path = Path(out) if out else RESULTS_DIRECTORY / f"{experiment.name}.h5"
        return _wrap_results(path, run_experiment(experiment, path, workers, cluster, force))


def tune(
    config: Config,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    trials: int | None = None,
    force: bool = False,
    progress: bool = False,
) -> ResultsFile:
    """Like `run`, but tune each model's settings on the training rows of each split.

    `out` defaults to `results/<name>-tuned.h5`. A config with the best settings is saved beside it.
    """
    from survbench.config.validation import validate_config
    from survbench.tuning.best_config import BEST_CONFIG_OUTPUT
    from survbench.tuning.tune import tune_experiment

    with _open_experiment(config) as experiment, PRINTS_PROGRESS_LINES.set(progress):
        if trials is not None:
            overrides = experiment.tune.model_dump(exclude_unset=True) | {"trials": trials}
            tuning = validate_config(type(experiment.tune), overrides, "--trials")
            experiment = experiment.model_copy(update={"tune": tuning})
        path = Path(out) if out else RESULTS_DIRECTORY / f"{experiment.name}-tuned.h5"
        config_files = [Path(config)] if isinstance(config, str | Path) else []
        OverwritePolicy(config_files, force).check_path(
            get_best_config_path(path), BEST_CONFIG_OUTPUT
        )
        return _wrap_results(path, tune_experiment(experiment, path, workers, cluster, force))


def get_best_config_path(results_path: Path) -> Path:
    """Return the path of the config that `tune` writes beside `results_path`."""
    from survbench.tuning import best_config

    return best_config.get_best_config_path(results_path)


def check(config: Config) -> str:
    """Validate a config and its data without fitting, and return a cohort summary."""
    from survbench.experiment.preflight import run_preflight
    from survbench.report.cohort import format_cohort
    from survbench.report.formatting import format_count

    with _open_experiment(config) as experiment:
        header = run_preflight(experiment).header
    for note in header.notes:
        logger.warning("Warning: %s", note.format_message())
    split_count = format_count(len(header.splits), "split")
    status = f"Ready to run on {split_count}: {', '.join(experiment.models)}."
    return f"{format_cohort(header.description).rstrip()}\n\n{status}\n"


def init(data: str | Path, force: bool = False) -> tuple[Path, tuple[str, ...]]:
    """Write a commented config next to the table `data`.

    Return its path, and the decisions that the user must make before it can run.
    An existing config that differs from the new one is replaced only with `force`.
    """
    from survbench.ingest.proposal.config import propose_config
    from survbench.models.registry import supports_outcome

    data = Path(data)
    text, decisions = propose_config(data, supports_outcome)
    path = data.with_name(f"{Path(data.name.removesuffix('.gz')).stem}.yaml")
    unedited = OutputKind(
        "the config that `init` would write", rb"\A%b\Z" % re.escape(text.encode())
    )
    OverwritePolicy([data], force).write_file(path, text.encode(), unedited)
    return path, tuple(decisions)


@contextmanager
def _open_experiment(config: Config) -> Iterator[ExperimentConfig]:
    """Load `config`, and prefix any `SettingError` in the block with the config's file name."""
    from survbench.config.loader import load_experiment

    try:
        yield load_experiment(config)
    except SettingError as error:
        error_context = config if isinstance(config, str | Path) else "config"
        raise InputError(f"{error_context}: {error}") from None


def _wrap_results(path: Path, results: Results) -> ResultsFile:
    if failed := [job for job in results.jobs if job.failure]:
        logger.warning(
            "%d of %d fits failed. First failure (%s): %s",
            *(len(failed), len(results.jobs), failed[0].model, failed[0].failure),
        )
    return ResultsFile(path, results)
