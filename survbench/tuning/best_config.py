"""The `.best.yaml` config that a search writes, with the settings of its final fits."""

from collections.abc import Mapping
from pathlib import Path

from survbench.config.experiment import ExperimentConfig
from survbench.config.loader import dump_experiment
from survbench.config.search import TuningConfig
from survbench.models.search_space import TrialSettings, apply_settings
from survbench.store.atomic import replace_file
from survbench.store.overwrite import OutputKind

HEADER = """\
# Written by `survbench tune`, which replaces this file each time: the settings of its final fits.
# They were chosen on this cohort, so `survbench run` scores them optimistically on it.
# The scores to publish are the nested ones in the search's own results file.
"""
BEST_CONFIG_OUTPUT = OutputKind("a config written by `tune`", rb"\A# Written by `survbench tune`")


def get_best_config_path(results_path: Path) -> Path:
    """Return the path of the `.best.yaml` config for the results file `results_path`."""
    return results_path.with_name(f"{results_path.stem}.best.yaml")


def write_best_config(
    path: Path,
    experiment: ExperimentConfig,
    best_settings: Mapping[str, TrialSettings],
    outcome_hash: str,
) -> None:
    """Write the config, with `best_settings` by model label.

    The experiment is renamed, so that running it writes a separate results file.
    """
    models = {
        label: apply_settings(entry, best_settings.get(label, {}))
        for label, entry in experiment.models.items()
    }
    best_experiment = experiment.model_copy(
        update={
            "name": f"{experiment.name.removesuffix('-best')}-best",
            "models": models,
            "tune": TuningConfig(),
            "tuned_on": outcome_hash,
        }
    )
    replace_file(path, (HEADER + dump_experiment(best_experiment)).encode())
