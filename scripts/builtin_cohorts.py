"""Load a built-in cohort by name."""

from typing import Any

from survbench.config.dataset import DatasetConfig
from survbench.config.validation import validate_config
from survbench.data.cohort import Cohort
from survbench.ingest.cohort_loader import read_cohort


def load_builtin(name: str, **options: Any) -> Cohort:
    """Load all rows, without preprocessing. `options` are keys of a config's `dataset:` block."""
    return read_cohort(
        validate_config(DatasetConfig, {"builtin": name, **options}, "dataset")
    ).cohort
