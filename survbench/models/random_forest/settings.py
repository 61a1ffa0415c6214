"""Hyperparameters of the three forest types."""

from abc import abstractmethod
from math import ceil, sqrt
from typing import Annotated, ClassVar

from pydantic import Field

from survbench.config.search import Choices, Range, Search
from survbench.data.cohort import Cohort
from survbench.models.protocol import Fitted, Model
from survbench.models.random_forest.forest import Forest
from survbench.models.random_forest.ranks import BIN_COUNT
from survbench.models.random_forest.tree_config import (
    CONDITIONAL,
    DEVIANCE,
    LOG_RANK,
    ForestConfig,
    SplitRule,
)

Trees = Annotated[int, Field(ge=1, le=100_000, description="Trees in the forest.")]
MinSplit = Annotated[int, Field(ge=2, le=10**9, description="Minimum node size for a split.")]
MinLeaf = Annotated[int, Field(ge=1, le=10**9, description="Minimum leaf size.")]
Bootstrap = Annotated[bool, Field(description="Draw each tree's rows with replacement.")]

SUBSAMPLE_FRACTION = 0.632
"""Expected fraction of distinct rows in a bootstrap sample."""


class RandomForest(Model):
    """Base class of the three forest types."""

    fitted: ClassVar[type[Fitted]] = Forest

    trees: Trees = 500
    min_split: MinSplit = 20
    min_leaf: MinLeaf = 7
    mtry: int | None = Field(
        None,
        ge=1,
        description="Columns tried at each node. By default: for `rsf` the square root of their "
        "number, for `bagging` all, for `cforest` 5.",
    )
    column_share: float | None = Field(
        None, gt=0, le=1, description="Fraction of columns tried per node. `mtry` overrides it."
    )
    bootstrap: Bootstrap = True
    sample_share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Rows drawn for each tree, as a fraction of the training rows. By default 1 "
        "with `bootstrap` and 0.632 without.",
    )
    max_rows: int = Field(
        10_000, ge=2, description="Maximum rows drawn per tree. It bounds time and file size."
    )

    @abstractmethod
    def build_config(self, row_count: int, column_count: int) -> ForestConfig:
        """Resolve the hyperparameters for training data of this shape."""

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        """Estimate the bytes of the bins, bin edges, sampled rows and nodes."""
        sampled_row_count = self.trees * self.build_config(row_count, column_count).sample_size
        node_count = 2 * sampled_row_count / max(self.min_leaf, self.min_split / 3)
        return (
            column_count * (3.0 * row_count + 16 * BIN_COUNT)
            + 14 * sampled_row_count
            + 64 * node_count
        )

    def fit(self, cohort: Cohort, seed: int) -> Forest:
        from survbench.models.random_forest.forest_builder import grow_forest

        return grow_forest(cohort, self.build_config(*cohort.x.shape), seed)

    def _build_config(
        self,
        row_count: int,
        column_count: int,
        statistic: int,
        mtry: int,
        cut_count: int = BIN_COUNT,
    ) -> ForestConfig:
        mtry = self.mtry or (ceil(self.column_share * column_count) if self.column_share else mtry)
        sample_fraction = self.sample_share or (1.0 if self.bootstrap else SUBSAMPLE_FRACTION)
        rule = SplitRule(
            statistic, min(mtry, column_count), cut_count, self.min_split, self.min_leaf
        )
        return ForestConfig(
            self.trees, min(ceil(sample_fraction * row_count), self.max_rows), self.bootstrap, rule
        )


class RandomSurvivalForest(RandomForest):
    """Log-rank splits and the mean of the leaves' cumulative hazards (Ishwaran et al. 2008)."""

    title = "a random survival forest"
    cost = 0.5
    default_search: ClassVar[Search] = {
        "column_share": Range(low=0.02, high=1.0, log=True),
        "min_leaf": Choices(choices=(1, 3, 7, 15, 30, 60)),
        "min_split": Choices(choices=(10, 30, 100)),
        "cuts": Choices(choices=(1, 3, 10)),
    }

    min_split: MinSplit = 30
    min_leaf: MinLeaf = 1
    cuts: int = Field(
        10, ge=0, le=BIN_COUNT, description="Random cuts tried in each column; 0 tries them all."
    )

    def build_config(self, row_count: int, column_count: int) -> ForestConfig:
        return self._build_config(
            row_count, column_count, LOG_RANK, ceil(sqrt(column_count)), self.cuts or BIN_COUNT
        )


class Bagging(RandomForest):
    """Deviance splits on all columns, and Kaplan-Meier over the leaves (Hothorn et al. 2004)."""

    title = "bagged survival trees"
    cost = 0.2
    default_search: ClassVar[Search] = {
        "complexity": Range(low=1e-4, high=0.05, log=True),
        "min_leaf": Choices(choices=(3, 7, 15, 30, 60)),
    }

    trees: Trees = 25
    complexity: float = Field(
        0.01, ge=0, lt=1, description="Fraction of the root's deviance that a split must remove."
    )

    def build_config(self, row_count: int, column_count: int) -> ForestConfig:
        config = self._build_config(row_count, column_count, DEVIANCE, column_count)
        return config._replace(complexity=self.complexity)


class ConditionalForest(RandomForest):
    """Chooses the column before the cut, avoiding cardinality bias (Hothorn et al. 2006)."""

    title = "a conditional inference forest"
    cost = 0.5
    default_search: ClassVar[Search] = {
        "column_share": Range(low=0.02, high=1.0, log=True),
        "min_leaf": Choices(choices=(3, 7, 15, 30, 60)),
    }

    bootstrap: Bootstrap = False

    def build_config(self, row_count: int, column_count: int) -> ForestConfig:
        return self._build_config(row_count, column_count, CONDITIONAL, 5)
