"""The stored lists of associated genes, modules and enriched gene sets."""

from survbench.records import Array, Record
from survbench.store.genes import Direction
from survbench.warning_records import RecordWithNotes

PER_SD = "per SD"
"""The contrast of a numeric column that is not 0/1."""
LEAD_GENE_COUNT = 5


class AssociationTable(Record):
    """The tests of genes or of module scores, by increasing p-value. Arrays are (names,)."""

    names: tuple[str, ...]
    hazard_ratio: Array
    """Adjusted for the covariates. NaN for a column that is constant given them."""
    low: Array
    high: Array
    """The 95% Wald interval, not adjusted for selection."""
    p_value: Array
    """The score tests of a trend, a U shape and each tail, combined."""
    q_value: Array
    shapes: tuple[Direction, ...]
    contrasts: tuple[str, ...]
    """What the hazard ratio compares: `per SD`, `1 vs 0`, or levels of a categorical column."""

    def count_selected(self, fdr: float) -> int:
        """Return the number of leading rows with a q-value of at most `fdr`."""
        return int((self.q_value <= fdr).sum())


class Module(Record):
    """Correlated genes. Their score is the signed mean of their standardised values."""

    members: tuple[str, ...]
    """By increasing p-value."""
    negative_members: tuple[str, ...]
    """The members that enter the score with a negative sign."""
    inclusion: float | None
    """The fraction of BART draws that split on the score. None if BART lacks the outcome type."""

    @property
    def lead_genes(self) -> tuple[str, ...]:
        return self.members[:LEAD_GENE_COUNT]


class Replication(Record):
    """How the top-ranked genes of half of the patients behave in the other half."""

    gene_count: int
    same_sign: float
    """The fraction whose trend has the same sign. Chance gives 0.5."""
    significant: float
    """The fraction that also has a two-sided p-value below 0.05. Chance gives 0.025."""


class Enrichment(Record):
    """The competitive test of one gene set."""

    gene_set: str
    size: int
    """The number of its genes among the candidates."""
    mean_z: float
    """The mean trend statistic of its genes. Positive means a higher hazard."""
    correlation: float
    """The mean correlation between its genes, given the covariates."""
    direction: Direction
    """How its genes compare with all other genes."""
    p_value: float
    q_value: float
    selected: bool
    lead_genes: tuple[str, ...]


class AssociationAnalysis(RecordWithNotes):
    fdr: float
    genes: AssociationTable
    clinical_covariates: tuple[str, ...]
    """The clinical and treatment columns that every test is adjusted for."""
    technical_covariates: tuple[str, ...]
    """The batch column, sequencing depth and mutation burden, where they apply."""
    has_linear_ratios: bool
    """Whether the hazard ratios are adjusted for linear terms only, unlike the tests."""
    is_robust: bool
    """Whether variances are sandwich estimates, as they are with clustered or weighted rows."""
    unadjusted_count: int
    """The number of genes selected with adjustment for `technical_covariates` only."""
    replication: Replication | None
    """None if no gene is selected."""
    module_tests: AssociationTable
    modules: tuple[Module, ...]
    """In the order of `module_tests`."""
    module_correlation: Array
    """(modules, modules): the correlation between the scores of the leading modules."""
    enrichment: tuple[Enrichment, ...] = ()

    @property
    def selected_count(self) -> int:
        return self.genes.count_selected(self.fdr)

    def get_module_names(self) -> dict[str, str]:
        """Return the module of each gene that has one."""
        return {
            gene: name
            for name, module in zip(self.module_tests.names, self.modules, strict=True)
            for gene in module.members
        }
