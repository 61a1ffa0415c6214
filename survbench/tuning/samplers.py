"""Proposal of trial settings: Optuna's samplers, or a full grid if the space is small."""

from typing import Any, Protocol

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from survbench.config.search import Choices, TuningConfig
from survbench.models.search_space import SearchSpace, TrialSettings
from survbench.store.trials import Trial

TRIAL_BATCH_SIZE = 8
"""Trials per batch. It is constant, so that proposals do not depend on the worker count."""


class Proposer(Protocol):
    """Proposes settings for every trial except the first."""

    name: str
    trial_count: int
    """The number of trials in the search, including the first."""

    def ask(self, number: int) -> TrialSettings: ...

    def tell(self, trial: Trial) -> None:
        """Report a finished trial. Called in order of trial number."""


class GridProposer:
    def __init__(self, combinations: list[TrialSettings]) -> None:
        self.name, self.trial_count = "grid", len(combinations) + 1
        self._combinations = combinations

    def ask(self, number: int) -> TrialSettings:
        return self._combinations[number - 1]

    def tell(self, trial: Trial) -> None:
        """Do nothing: a grid does not depend on results."""


class OptunaProposer:
    """An Optuna sampler. Its state is not stored: replaying the saved trials rebuilds it."""

    def __init__(self, space: SearchSpace, tuning: TuningConfig, maximise: bool, seed: int) -> None:
        self.name: str = tuning.sampler
        self.trial_count = tuning.trials
        self._space = space
        self._pending_trials: dict[int, optuna.Trial] = {}
        sampler = (
            optuna.samplers.RandomSampler(seed)
            if tuning.sampler == "random"
            # The constant liar diversifies a batch's trials while their results are pending.
            else optuna.samplers.TPESampler(
                seed=seed,
                n_startup_trials=TRIAL_BATCH_SIZE - 1,
                multivariate=True,
                constant_liar=True,
            )
        )
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(
            sampler=sampler, direction="maximize" if maximise else "minimize"
        )

    def ask(self, number: int) -> TrialSettings:
        distributions = {key: self._build_distribution(key) for key in self._space.ranges}
        self._pending_trials[number] = self._study.ask(distributions)
        sampled = self._pending_trials[number].params
        return {key: self._decode_value(key, sampled[key]) for key in distributions}

    def tell(self, trial: Trial) -> None:
        optuna_trial = self._pending_trials.pop(trial.number, None)
        if optuna_trial is None:
            return
        if trial.status == "complete":
            self._study.tell(optuna_trial, trial.objective)
            return
        # TPE ignores failed trials and would resample their region. A pruned trial without a
        # value ranks last instead.
        if trial.objective is not None:
            optuna_trial.report(trial.objective, len(trial.fold_objectives))
        self._study.tell(optuna_trial, state=TrialState.PRUNED)

    def _build_distribution(self, key: str) -> BaseDistribution:
        domain = self._space.ranges[key]
        if isinstance(domain, Choices):
            # Sample an index, since Optuna does not accept a list as a choice.
            return CategoricalDistribution(range(len(domain.choices)))
        if key in self._space.integer_keys:
            return IntDistribution(int(domain.low), int(domain.high), log=domain.log)
        return FloatDistribution(domain.low, domain.high, log=domain.log)

    def _decode_value(self, key: str, sampled: Any) -> Any:
        domain = self._space.ranges[key]
        if isinstance(domain, Choices):
            return domain.choices[sampled]
        if key in self._space.integer_keys:
            return int(sampled)
        # Round to three significant digits, so that a paper can quote the exact value.
        return min(max(float(f"{sampled:.3g}"), domain.low), domain.high)


def create_proposer(
    space: SearchSpace, tuning: TuningConfig, maximise: bool, seed: int
) -> Proposer:
    combinations = space.enumerate_grid(tuning.trials)
    if combinations is None:
        return OptunaProposer(space, tuning, maximise, seed)
    return GridProposer(combinations)
