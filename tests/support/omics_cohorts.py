"""Simulated expression matrices."""

from dataclasses import replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.ingest.expression.scale import assign_expression_scales


def simulate_log_expression(rng, row_count=200, gene_count=300):
    return rng.uniform(5, 10, gene_count) + 0.7 * rng.normal(size=(row_count, gene_count))


def simulate_counts(rng, log_expression):
    """Return Poisson counts, and each row's log sequencing depth."""
    log_depth = rng.normal(0, 0.6, len(log_expression))
    return rng.poisson(2**log_expression * np.exp(log_depth)[:, None]).astype(float), log_depth


def detect_scales(cohort, block="expression", expression_scale="auto"):
    """Put the genes in `block`, and detect their scale as the loader does."""
    columns = tuple(replace(c, block=block * (c.role == "gene")) for c in cohort.columns)
    dataset = DatasetConfig.model_construct(expression_scale=expression_scale)
    rows = np.arange(len(cohort))
    return assign_expression_scales(replace(cohort, columns=columns), dataset, rows)
