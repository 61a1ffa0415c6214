"""Orchestration of a nested search, from an experiment to its results file and best config."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from survbench.config.experiment import ExperimentConfig, ModelConfig
from survbench.config.scoring import ScoringConfig
from survbench.errors import SettingError
from survbench.experiment.context import ExperimentContext
from survbench.experiment.gene_tasks import GeneTask
from survbench.experiment.preflight import reraise_as_setting_error
from survbench.experiment.run import build_plan, complete_run, plan_tasks
from survbench.experiment.session import Session, open_session
from survbench.experiment.task import ModelTask, Task
from survbench.experiment.workers import ExecutionOptions
from survbench.ingest.study import compute_outcome_hash
from survbench.metrics.time_grid import build_time_grid
from survbench.models.entry import resolve_entry
from survbench.models.search_space import SearchSpace, apply_settings, build_search_space
from survbench.store.results import Results
from survbench.store.trials import TrialHistory
from survbench.tuning.best_config import get_best_config_path, write_best_config
from survbench.tuning.objective import select_objective
from survbench.tuning.samplers import TRIAL_BATCH_SIZE
from survbench.tuning.search import RunningSearch
from survbench.tuning.trial import TrialResult, TrialTask, iter_inner_folds
from survbench.warning_records import WarningRecord, create_warning

SearchKey = tuple[str, int | None]
"""The model label and the split index of a search. The index is None for the final fit."""

PAPER_GAP_PENALTY = 0.1
"""The paper prefers a small gap but gives no weight. This value mostly breaks near ties."""


def tune_experiment(
    experiment: ExperimentConfig,
    out: Path,
    workers: int | None = None,
    cluster: str | None = None,
    force: bool = False,
) -> Results:
    """Tune within each split, fit it with its best settings, and write `out` and its config."""
    options = ExecutionOptions(workers, cluster)
    with reraise_as_setting_error():
        spaces = _build_search_spaces(experiment)
    initial_entries = {
        label: _build_initial_entry(label, experiment.models[label], space)
        for label, space in spaces.items()
    }
    initial_experiment = experiment.model_copy(
        update={"models": experiment.models | initial_entries}
    )
    with open_session(initial_experiment, out, options, force) as session:
        searches = _create_searches(session, spaces)
        tasks = plan_tasks(session)
        # The plan tells readers that the file is being replaced, even if the search is interrupted.
        session.output.job_cache.save_plan(build_plan(session, tasks))
        histories = _run_searches(session, searches)
        tasks = [
            _apply_best_settings(task, histories, session.context, experiment) for task in tasks
        ]
        results = complete_run(session, tasks, _build_notes(histories))
        best_settings = {label: histories[label, None].best_settings for label in spaces}
        outcome_hash = compute_outcome_hash(session.context.cohort)
        write_best_config(get_best_config_path(out), experiment, best_settings, outcome_hash)
    return results


def _build_search_spaces(experiment: ExperimentConfig) -> dict[str, SearchSpace]:
    """Return the non-empty search spaces by model label."""
    spaces = {label: build_search_space(label, entry) for label, entry in experiment.models.items()}
    return {label: space for label, space in spaces.items() if space.ranges}


def _build_initial_entry(label: str, entry: ModelConfig, space: SearchSpace) -> ModelConfig:
    """Return the entry that is validated against the data and stored in the results file."""
    initial_entry = apply_settings(entry, space.initial_settings, f"models.{label}.search")
    return initial_entry.model_copy(update={"search": space.ranges})


def _create_searches(
    session: Session, spaces: Mapping[str, SearchSpace]
) -> dict[SearchKey, RunningSearch]:
    context, tuning = session.context, session.experiment.tune
    splits = dict.fromkeys(
        context.resolve_fit_split(k) for k in (*range(len(context.splits)), None)
    )
    return {
        (label, split): RunningSearch(
            _build_template_task(session, label, split), space, tuning, context
        )
        for label, space in spaces.items()
        for split in splits
    }


def _run_searches(
    session: Session, searches: Mapping[SearchKey, RunningSearch]
) -> dict[SearchKey, TrialHistory]:
    """Advance all searches together, so that each batch has tasks for every worker."""
    tuning = session.experiment.tune
    for start in range(0, tuning.trials, TRIAL_BATCH_SIZE):
        batches = {key: search.ask() for key, search in searches.items() if not search.is_done}
        title = (
            f"Trials {start + 1}-{min(start + TRIAL_BATCH_SIZE, tuning.trials)} of {tuning.trials}"
        )
        tasks = [task for batch in batches.values() for task in batch.values()]
        results = iter(cast(list[TrialResult], session.run_tasks(tasks, title)))
        for key, batch in batches.items():
            searches[key].tell({number: next(results) for number in batch})
    return {key: search.to_record() for key, search in searches.items()}


def _build_template_task(session: Session, label: str, split: int | None) -> TrialTask:
    """Build the task that all trials of one search are copied from."""
    experiment, tuning = session.experiment, session.experiment.tune
    for _, validation_cohort in iter_inner_folds(session.context, split, tuning.folds):
        if not validation_cohort.event.any():
            raise SettingError(
                f"tune.folds is {tuning.folds}, and an inner validation fold has no event. Lower "
                "it or, if the split column has `valid` rows, include events among them."
            )
    training = session.context.get_training_cohort(split)
    until = experiment.scoring.until
    scoring = ScoringConfig(
        until=until if until and until < training.time.max() else None,
        start=session.context.start_time or None,
    )
    default_gap_penalty = PAPER_GAP_PENALTY if tuning.sampler == "random" else 0.0
    entry = resolve_entry(experiment.models[label])
    return TrialTask(
        label=label,
        entry=entry,
        split=split,
        metric=select_objective(tuning.metric, training.outcome, entry.model.predicts_curves()),
        times=build_time_grid(training.outcome, scoring),
        gap_penalty=default_gap_penalty if tuning.gap_penalty is None else tuning.gap_penalty,
        fold_count=tuning.folds,
    )


def _apply_best_settings(
    task: Task,
    searches: Mapping[SearchKey, TrialHistory],
    context: ExperimentContext,
    original_experiment: ExperimentConfig,
) -> Task:
    trials = searches.get((task.label, context.resolve_fit_split(task.split)))
    if trials is None or not isinstance(task, ModelTask):
        return task
    if isinstance(task, GeneTask) and task.selection.rule != "paper":
        # Gene selection's error rate was measured with settings independent of the outcome.
        return replace(task, entry=resolve_entry(original_experiment.models[task.label]))
    return replace(
        task, entry=resolve_entry(apply_settings(task.entry, trials.best_settings)), trials=trials
    )


def _build_notes(searches: Mapping[SearchKey, TrialHistory]) -> list[WarningRecord]:
    if not searches:
        template = "Nothing was tuned, as no model has ranges to search. Add them under `search:`."
        return [create_warning("nothing_tuned", template)]
    notes = []
    for label in dict.fromkeys(label for label, _ in searches):
        model_searches = [search for (model, _), search in searches.items() if model == label]
        trials = [trial for search in model_searches for trial in search.trials]
        if failures := [trial.failure for trial in trials if trial.failure]:
            notes.append(
                create_warning(
                    "failed_trials",
                    "{model}: {count} of {total} trials failed and were skipped. "
                    "First failure: {cause}",
                    model=label,
                    count=len(failures),
                    total=len(trials),
                    cause=failures[0],
                )
            )
        if untuned_count := sum(search.best is None for search in model_searches):
            notes.append(
                create_warning(
                    "failed_searches",
                    "{model}: every trial failed in {count} of {total} searches, so those splits "
                    "were fitted with the first trial's settings, untuned.",
                    model=label,
                    count=untuned_count,
                    total=len(model_searches),
                )
            )
    return notes
