"""The stored result of one model's independent genes."""

from typing import Literal

from survbench.records import Record
from survbench.warning_records import RecordWithNotes

Direction = Literal[
    "higher risk", "lower risk", "U-shaped", "inverted U", "interaction", "by category"
]


class Gene(Record):
    name: str
    """The name of an input column or a metagene."""
    inclusion: float
    q_value: float
    """The smallest false discovery rate at which this gene, or the group it leads, is selected.

    Under the calibrated rule it is 1 for a gene rejected by the stepwise search or the trees.
    """
    selected: bool
    direction: Direction
    """The association of high values with the outcome."""
    p_value: float | None = None
    """The unadjusted score test, conditional on clinical columns and the other detected genes."""
    group: str | None = None
    """The lead gene of this gene's group of highly correlated genes."""
    group_inclusion: float | None = None
    partner: str | None = None
    """The column that this one interacts with."""
    screened_rate: float | None = None
    """The fraction of splits in which the gene passes screening on the training rows."""
    chosen_rate: float | None = None
    """The fraction of splits in which the gene or its group is selected on the training rows."""
    members: tuple[str, ...] = ()
    """A metagene's genes. A gene with a negative weight is written `-NAME`."""


class GeneList(RecordWithNotes):
    rule: Literal["calibrated", "paper"]
    fdr: float
    candidates: int
    """The number of genes screened."""
    genes: tuple[Gene, ...]
    """The genes that passed screening, by increasing q-value. Often none is selected."""
    sampled: bool = True
    """False if no q-value was at most `fdr`: MCMC was skipped and `inclusion` is approximate."""
    permuted_picks: tuple[int, ...] = ()
    """Under the paper's rule: the number of genes selected in each outcome permutation."""

    @property
    def selected(self) -> tuple[Gene, ...]:
        return tuple(gene for gene in self.genes if gene.selected)
