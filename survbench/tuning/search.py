"""The search for one model on one split's training rows, in batches of trials."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from survbench.config.search import TuningConfig
from survbench.errors import InputError
from survbench.experiment.context import ExperimentContext
from survbench.metrics.registry import METRICS
from survbench.models.entry import resolve_entry
from survbench.models.search_space import SearchSpace, TrialSettings, apply_settings
from survbench.store.trials import Trial, TrialHistory
from survbench.tuning.samplers import TRIAL_BATCH_SIZE, create_proposer
from survbench.tuning.trial import TrialResult, TrialTask


class RunningSearch:
    """Call `ask` for a batch of tasks and `tell` with their results, until `is_done`.

    A batch depends only on the seed and on earlier batches. A restarted search therefore requests
    the same tasks, reuses their saved results, and reaches the same state.
    """

    def __init__(
        self,
        template: TrialTask,
        space: SearchSpace,
        tuning: TuningConfig,
        context: ExperimentContext,
    ) -> None:
        self._template, self._space, self._tuning = template, space, tuning
        self._maximise = METRICS[template.metric].higher_is_better
        self._proposer = create_proposer(
            space, tuning, self._maximise, template.derive_seed(context)
        )
        self._trials: list[Trial] = []
        self._pending_settings: dict[int, TrialSettings] = {}
        self._validation_errors: dict[int, str] = {}

    @property
    def is_done(self) -> bool:
        return len(self._trials) == self._proposer.trial_count

    def ask(self) -> dict[int, TrialTask]:
        """Return tasks by trial number. Duplicate or invalid settings get no task."""
        stop = min(len(self._trials) + TRIAL_BATCH_SIZE, self._proposer.trial_count)
        trial_numbers = range(len(self._trials), stop)
        self._pending_settings = {
            n: self._proposer.ask(n) if n else self._space.initial_settings for n in trial_numbers
        }
        pruning_thresholds, tasks = self._compute_pruning_thresholds(), {}
        for number, settings in self._pending_settings.items():
            try:
                entry = resolve_entry(apply_settings(self._template.entry, settings), "search")
            except InputError as error:
                self._validation_errors[number] = str(error)
                continue
            if self._find_duplicate(settings) is None:
                tasks[number] = replace(
                    self._template, entry=entry, pruning_thresholds=pruning_thresholds
                )
        return tasks

    def tell(self, results: Mapping[int, TrialResult]) -> None:
        for number, settings in self._pending_settings.items():
            if number in results:
                trial = _build_trial(number, settings, results[number])
            elif duplicate := self._find_duplicate(settings):
                trial = duplicate.model_copy(update={"number": number})
            else:
                failure = self._validation_errors[number]
                trial = Trial(number=number, settings=settings, status="failed", failure=failure)
            self._trials.append(trial)
            self._proposer.tell(trial)

    def to_record(self) -> TrialHistory:
        """Return the stored form of the search. Ties for the best trial go to the earliest."""
        scores = {
            trial.number: trial.objective
            for trial in self._trials
            if trial.status == "complete" and trial.objective is not None
        }
        select_best = max if self._maximise else min
        return TrialHistory(
            metric=self._template.metric,
            higher_is_better=self._maximise,
            sampler=self._proposer.name,
            gap_penalty=self._template.gap_penalty,
            trials=tuple(self._trials),
            best=select_best(scores, key=scores.__getitem__, default=None),
        )

    def _find_duplicate(self, settings: TrialSettings) -> Trial | None:
        return next((trial for trial in self._trials if trial.settings == settings), None)

    def _compute_pruning_thresholds(self) -> tuple[float, ...]:
        """Return the median running mean objective after each inner fold except the last."""
        histories = [trial.fold_objectives for trial in self._trials]
        fold_count = max(map(len, histories), default=0) if self._tuning.prune else 0
        running_means = (
            [np.mean(history[:count]) for history in histories if len(history) >= count]
            for count in range(1, fold_count)
        )
        return tuple(float(np.median(means)) for means in running_means)


def _build_trial(number: int, settings: TrialSettings, result: TrialResult) -> Trial:
    if result.failure is not None:
        return Trial(number=number, settings=settings, status="failed", failure=result.failure)
    return Trial(
        number=number,
        settings=settings,
        status="pruned" if result.pruned else "complete",
        fold_objectives=result.objectives,
        validation=float(np.mean(result.validation)),
        training=float(np.mean(result.training)) if result.training else None,
        objective=float(np.mean(result.objectives)),
    )
