"""Runs the configs of `configs/paper/`, at full size or reduced for a smoke run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from survbench.config.builtin import SIMULATED_COHORTS
from survbench.config.experiment import ExperimentConfig
from survbench.config.loader import dump_experiment, load_experiment
from survbench.datasets.download import CohortUnavailableError
from survbench.datasets.glioma import GLIOMA
from survbench.datasets.whas import WHAS
from survbench.evaluation.stored import ensure_evaluation
from survbench.experiment.run import run_experiment
from survbench.resources import CONFIG_DIRECTORY
from survbench.store.results import Results
from survbench.tuning.tune import tune_experiment

TUNED_LABEL = "deepsurv-tuned"
_QUICK_SAMPLER_SETTINGS = {"trees": 4, "chains": 1, "warmup": 20, "draws": 20}
QUICK_SETTINGS: dict[str, dict[str, Any]] = {
    "deepsurv": {
        "epochs": 5,
        "members": 1,
        "hidden": [4],
        "search": {"learning_rate": {"choices": [0.01, 0.1]}},
    },
    "coxboost": {"steps": 5},
    "cox-lasso": {"screen": 20},
    "cox-ridge": {"screen": 20},
    **{forest: {"trees": 5} for forest in ("rsf", "bagging", "cforest")},
    **dict.fromkeys(("cph-tree", "weibull-tree", "aft-tree"), _QUICK_SAMPLER_SETTINGS),
}


@dataclass
class Workspace:
    """Runs configs and caches the results under `output_directory`, so reruns fit nothing."""

    output_directory: Path
    quick: bool = False
    workers: int | None = None
    completed_runs: list[Results] = field(default_factory=list)

    def load_config(self, config: str) -> ExperimentConfig:
        experiment = load_experiment(CONFIG_DIRECTORY / "paper" / f"{config}.yaml")
        return shrink_experiment(experiment) if self.quick else experiment

    def run_config(self, config: str, seed: int = 0) -> Results:
        experiment = self.load_config(config).model_copy(update={"seed": seed})
        download = {"glioma": GLIOMA, "whas": WHAS}.get(str(experiment.dataset.builtin))
        if self.quick and download and not download.is_cached():
            raise CohortUnavailableError(
                f"`{download.name}` is not in the cache, and a smoke run is offline."
            )
        output_path = (
            self.output_directory / "runs" / f"{config}{f'-seed-{seed}' if seed else ''}.h5"
        )
        self.completed_runs.append(run_experiment(experiment, output_path, self.workers))
        return self.completed_runs[-1]

    def run_and_tune(self, config: str) -> Results:
        """Run the config and add `deepsurv-tuned`: its `deepsurv`, tuned with its `tune` block."""
        results, experiment = self.run_config(config), self.load_config(config)
        deepsurv_experiment = experiment.model_copy(
            update={"models": {TUNED_LABEL: experiment.models["deepsurv"]}}
        )
        tuned_results = tune_experiment(
            deepsurv_experiment, self.output_directory / "runs" / f"{config}-tuned.h5", self.workers
        )
        self.completed_runs.append(tuned_results)
        models = results.config.models | tuned_results.config.models
        merged = results.replace_jobs((*results.jobs, *tuned_results.jobs))
        return ensure_evaluation(
            merged.model_copy(
                update={"config": merged.config.model_copy(update={"models": models})}
            )
        )

    def list_failures(self) -> list[str]:
        """Return the distinct failure messages so far, prefixed by run name and model."""
        messages = (
            f"{results.config.name}, {job.model}: {job.failure}"
            for results in self.completed_runs
            for job in results.jobs
            if job.failure
        )
        return list(dict.fromkeys(messages))


def shrink_experiment(experiment: ExperimentConfig) -> ExperimentConfig:
    """Reduce the data, splits and iterations for a smoke run, keeping all models and steps."""
    config = yaml.safe_load(dump_experiment(experiment))
    if experiment.dataset.builtin in SIMULATED_COHORTS:
        config["dataset"]["size"] = 200
    if experiment.splits.kind != "column":
        config["splits"] = {"kind": "shuffle", "repeats": 2}
    config["selection"] = (
        config.get("selection", {}) | _QUICK_SAMPLER_SETTINGS | {"permutations": 1}
    )
    config["tune"] = config.get("tune", {}) | {"trials": 2}
    for label, entry in experiment.models.items():
        model = config["models"][label]
        model |= QUICK_SETTINGS.get(entry.type, {})
        if entry.preprocessing.shave:
            model["shave"] = 2
    return load_experiment(config)
