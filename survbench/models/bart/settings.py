"""The settings that the three tree models share."""

from typing import Literal, NamedTuple

from pydantic import Field

from survbench.records import Record

MAX_CHAINS = 64
INITIAL_DRAWS = 1000
LARGE_ROW_COUNT = 2000


class PriorSettings(NamedTuple):
    """The settings whose defaults depend on the number of training rows."""

    trees: int
    shrinkage: float
    is_sparse: bool
    concentration: float


class ForestSettings(Record):
    trees: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Number of trees. By default 40, and more above 2,000 training rows.",
    )
    warmup: int | None = Field(
        None,
        ge=0,
        le=10**8,
        description="Warm-up sweeps per chain. By default 500, or 2,000 if `draws` is set.",
    )
    draws: int | None = Field(
        None,
        ge=1,
        le=10**8,
        description="Sweeps after warm-up per chain. By default 1,000, doubled until the chains "
        "converge.",
    )
    max_draws: int = Field(16_000, ge=1, le=10**8, description="The limit of that doubling.")
    chains: int = Field(4, ge=1, le=MAX_CHAINS, description="Number of independent chains.")
    keep: int = Field(500, ge=1, description="Total draws kept after thinning all chains.")
    split_prior: Literal["uniform", "sparse"] | None = Field(
        None,
        description="Prior over split columns. `sparse` is a Dirichlet that favours few. By "
        "default `uniform`, and `sparse` above 2,000 training rows.",
    )
    concentration: float | None = Field(
        None,
        gt=0,
        description="Sum of the sparse prior's gene parameters. Lower favours fewer genes. By "
        "default 1 if `split_prior` is set, and otherwise 5.",
    )
    split_probability: float = Field(
        0.95, gt=0, lt=1, description="Prior probability that a tree's root splits."
    )
    depth_penalty: float = Field(
        2.0,
        ge=0,
        description="At depth d, `split_probability` is divided by (1 + d) to this power.",
    )
    shrinkage: float | None = Field(
        None,
        gt=0,
        description="BART's k. The prior SD of leaf values is proportional to 1 / k. By default 2, "
        "and up to 6 above 2,000 training rows.",
    )
    max_leaves: int = Field(8, ge=2, le=16, description="Maximum number of leaves per tree.")
    cuts: int = Field(100, ge=1, le=254, description="Maximum number of cut points per column.")

    @property
    def kept_draws_per_chain(self) -> int:
        return min(self.initial_draws, max(self.keep // self.chains, 1))

    @property
    def initial_draws(self) -> int:
        return self.draws or min(INITIAL_DRAWS, self.max_draws)

    @property
    def warmup_sweeps(self) -> int:
        if self.warmup is not None:
            return self.warmup
        return INITIAL_DRAWS // 2 if self.draws is None else 2000

    def resolve_prior(self, row_count: int) -> PriorSettings:
        """Fill in the defaults for `row_count` training rows.

        On a large cohort a tree's structure rarely changes once it fits the data. More trees with
        smaller leaves mix faster, and the sparse prior keeps them from splitting on noise.
        """
        size_ratio = max(row_count / LARGE_ROW_COUNT, 1)
        return PriorSettings(
            trees=self.trees or min(10 * round(4 * size_ratio**0.35), 200),
            shrinkage=self.shrinkage or min(2 * size_ratio**0.4, 6),
            is_sparse=self.split_prior == "sparse" if self.split_prior else size_ratio > 1,
            concentration=self.concentration or (1.0 if self.split_prior else 5.0),
        )
