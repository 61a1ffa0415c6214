"""Estimates of a run's memory use, and of the number of workers that fit in memory."""

from collections.abc import Mapping
from typing import NamedTuple

from survbench.errors import SettingError
from survbench.experiment.context import ExperimentContext
from survbench.experiment.memory_limit import get_total_memory_bytes
from survbench.models.entry import ResolvedEntry

PROCESS_BYTES = 4e8
"""Baseline memory of a Python process with JAX loaded."""
ENCODED_COPIES = 2
"""Copies of the encoded training rows that a fit holds, in addition to one raw copy."""
PREDICTION_COPIES = 3
"""Copies of the held-out predictions held while the results file is written."""


class MemoryEstimate(NamedTuple):
    """Estimated memory use of a run."""

    data_bytes: float
    prediction_bytes: float
    fit_bytes: float
    """Per worker, for the model that uses the most memory."""
    largest_model: str
    """The label of that model."""


def estimate_memory(
    entries: Mapping[str, ResolvedEntry], context: ExperimentContext, column_counts: dict[str, int]
) -> MemoryEstimate:
    """`column_counts` maps each model label to its number of encoded columns."""
    row_count, raw_column_count = len(context.final.train), len(context.cohort.columns)
    cause_count = context.cohort.outcome.cause_count
    curve_count = 1 if cause_count == 1 else 1 + cause_count
    bytes_by_model = {
        label: 8 * row_count * (raw_column_count + ENCODED_COPIES * column_counts[label])
        + cause_count * entry.model.estimate_memory_bytes(row_count, column_counts[label])
        for label, entry in entries.items()
    }
    largest_model = max(bytes_by_model, key=bytes_by_model.__getitem__)
    held_out_count = sum(len(split.test) for split in context.splits) * len(entries)
    bytes_per_prediction = 8 + 4 * curve_count * len(context.times)
    return MemoryEstimate(
        data_bytes=PROCESS_BYTES + context.cohort.x.nbytes,
        prediction_bytes=PREDICTION_COPIES * held_out_count * bytes_per_prediction,
        fit_bytes=bytes_by_model[largest_model],
        largest_model=largest_model,
    )


def compute_max_workers(estimate: MemoryEstimate, *, local: bool = True) -> int:
    """Return at least 1, or raise `SettingError`. Fits use no local memory unless `local`."""
    total_bytes = get_total_memory_bytes()
    free_bytes = total_bytes - estimate.data_bytes - estimate.prediction_bytes
    fit_bytes = estimate.fit_bytes if local else 0.0
    if free_bytes >= fit_bytes:
        return max(1, int(free_bytes // (fit_bytes + PROCESS_BYTES)))
    hint = (
        f"models.{estimate.largest_model} needs {fit_bytes / 1e9:,.1f} GB of that: "
        "reduce the model's size, set its `screen`, or use --cluster"
        if fit_bytes > estimate.prediction_bytes
        else f"The held-out predictions need {estimate.prediction_bytes / 1e9:,.1f} GB of that: "
        "lower splits.repeats, or run fewer models at a time"
    )
    raise SettingError(
        f"this run needs about {(total_bytes - free_bytes + fit_bytes) / 1e9:,.1f} GB of memory, "
        f"and the machine has {total_bytes / 1e9:,.1f} GB. {hint}."
    )
