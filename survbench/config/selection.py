"""The `selection:` block."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from survbench.config.dataset import DatasetConfig
from survbench.records import Record

MAX_CLINICAL_CANDIDATES = 200
"""A table with more candidate columns than this is taken to hold expression data."""


class SelectionConfig(Record):
    fdr: float = Field(0.1, gt=0, lt=1, description="The false discovery rate of each list.")
    gene_sets: Path | None = Field(
        None, description="A GMT file. Each of its sets is tested for enrichment."
    )
    rule: Literal["calibrated", "paper"] = Field(
        "calibrated",
        description="The rule of the independent list. `paper` is Bonato's, which selects noise.",
    )
    group_correlation: float = Field(
        0.8,
        ge=0.5,
        le=1,
        description="Genes that split the posterior probability of a signal form a group if their "
        "rank correlation with the lead gene is at least this value.",
    )
    trees: int = Field(
        20, ge=1, description="The number of trees in the fits that give inclusion probabilities."
    )
    chains: int = Field(4, ge=1, description="The number of MCMC chains in those fits.")
    warmup: int = Field(
        1000, ge=1, description="The number of discarded warm-up iterations per chain."
    )
    draws: int = Field(1000, ge=10, description="The number of retained iterations per chain.")
    permutations: int = Field(
        3,
        ge=0,
        description="With `rule: paper`: the number of refits on permuted outcomes, reported for "
        "comparison.",
    )
    clinical_compete: bool = Field(
        False, description="With `rule: paper`: list clinical columns among the genes."
    )


def is_expression_study(dataset: DatasetConfig, candidate_count: int) -> bool:
    """Return whether the candidates are genes, and not the columns of a clinical table."""
    has_gene_files = bool(dataset.expression or dataset.annotation)
    return has_gene_files or candidate_count > MAX_CLINICAL_CANDIDATES
