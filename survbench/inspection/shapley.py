"""Interventional Shapley values of `risk`, by antithetic permutation sampling.

Each permutation moves one background row to the patient, an input at a time, so the values sum
exactly to the patient's risk minus the background's mean risk. Each is paired with its reverse,
which is exact for a risk with at most pairwise interactions. All patients share the permutations.
"""

from functools import partial

import numpy as np

from survbench.inspection.inputs import FIRST_INPUT, KEEPS_OTHERS, build_input_space, group_columns
from survbench.inspection.probe import Probe
from survbench.models.chunks import map_chunks
from survbench.models.pipeline import Completion, Pipeline
from survbench.records import Array
from survbench.stats.subsampling import select_quantile_rows
from survbench.store.effects import ShapleyBackground

MAX_PLAYERS = 50
"""Inputs with a value of their own. The others of a wider model share one value, relative to
their training means or reference levels."""
BACKGROUND_SIZE = 24


def build_background(probe: Probe) -> ShapleyBackground:
    """Take quantiles of each input and shuffle them independently, so that no row is a patient."""
    rng = np.random.default_rng(0)
    columns = {}
    for input_index, name in enumerate(probe.names, FIRST_INPUT):
        values = probe.rows[:, input_index]
        values = values if np.isnan(values).all() else values[~np.isnan(values)]
        values = np.repeat(values, BACKGROUND_SIZE)
        columns[name] = rng.permutation(values[select_quantile_rows(values, BACKGROUND_SIZE)])
    return ShapleyBackground(values=columns)


def compute_shapley_values(
    pipeline: Pipeline, background: ShapleyBackground, x: Array
) -> dict[str, Array]:
    """Return the columns `shapley_baseline`, `shapley_NAME` and any `shapley_other_columns`."""
    names = list(background.values)
    input_indices = list(range(FIRST_INPUT, FIRST_INPUT + len(names)))
    labels, references = [*names], [*background.values.values()]
    if any(group_columns(fit.features.columns).keys() - set(names) for fit in pipeline.fits):
        labels.append("other_columns")
        input_indices.append(KEEPS_OTHERS)
        references.append(np.zeros(BACKGROUND_SIZE))
    reference_rows = np.reshape(references, (len(labels), BACKGROUND_SIZE)).T
    explain = partial(_explain_group, pipeline, names, input_indices, reference_rows)
    cells_per_row = 2 * BACKGROUND_SIZE * (len(labels) + 1) * (len(labels) + FIRST_INPUT)
    values = map_chunks(partial(pipeline.map_completions, explain), x, 8 * cells_per_row)["values"]
    # A user's column may be named `baseline`.
    labels = [f"{label}_column" if label == "baseline" else label for label in labels]
    return {
        f"shapley_{label}": column
        for label, column in zip(("baseline", *labels), values.T, strict=True)
    }


def _explain_group(
    pipeline: Pipeline,
    names: list[str],
    input_indices: list[int],
    reference_rows: Array,
    completions: list[Completion],
) -> dict[str, Array]:
    """Return the baseline and each player's value, (patients, 1 + players)."""
    player_count = len(input_indices)
    ranks = np.random.default_rng(0).random((BACKGROUND_SIZE, player_count)).argsort(axis=1)
    ranks = np.concatenate([ranks, player_count - 1 - ranks])
    has_patient_value = ranks[:, None] < np.arange(player_count + 1)[:, None]
    references = np.tile(reference_rows, (2, 1))[:, None]
    paths = []
    for fits, x in completions:
        input_fits, rows = build_input_space(pipeline, fits, x, names)
        path = np.tile(rows[:, None, None], (1, *has_patient_value.shape[:2], 1))
        path[..., input_indices] = np.where(has_patient_value, path[..., input_indices], references)
        paths.append((input_fits, path.reshape(-1, rows.shape[1])))

    def predict_chunk(indices: Array) -> dict[str, Array]:
        chunk = [(fits, rows[indices[:, 0]]) for fits, rows in paths]
        return {"risk": pipeline.predict_mean(chunk, np.ones(1)).risk}

    cells_per_row = max(pipeline.count_cells_per_row(1, by_draw=True), len(pipeline.columns))
    risk = map_chunks(predict_chunk, np.arange(len(paths[0][1]))[:, None], cells_per_row)["risk"]
    risk = risk.reshape(-1, *has_patient_value.shape[:2])
    contributions = np.take_along_axis(np.diff(risk, axis=2), ranks[None], axis=2)
    return {"values": np.concatenate([risk[..., :1], contributions], axis=2).mean(axis=1)}
