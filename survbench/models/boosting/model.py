"""Poisson boosting on one row per patient and interval at risk, with LightGBM (Ke et al. 2017)."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from survbench.config.search import Choices, Range, Search
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.splits import assign_stratified_folds
from survbench.errors import FitError
from survbench.models.boosting.trees import TreeArrays
from survbench.models.piecewise_hazard import (
    IntervalCounts,
    PiecewiseHazardFit,
    choose_edges,
    count_by_interval,
)
from survbench.models.protocol import Fitted, Model
from survbench.records import Array
from survbench.warning_records import create_warning

_EARLY_STOPPING_ROUNDS = 30
_ROUND_LIMIT_REACHED = create_warning(
    "round_limit", "The held-out loss was still decreasing at the last round. Increase `rounds`."
)
_TOO_FEW_EVENTS = create_warning(
    "no_boosting", "There are fewer events than `folds`, so every patient has the same hazard."
)


class FittedBoosting(PiecewiseHazardFit):
    trees: TreeArrays

    def predict_log_ratios(self, x: Array) -> Array:
        return self.trees.sum_trees(x, len(self.increments))


class Boosting(Model):
    """Gradient-boosted trees for a piecewise-constant hazard. Hazards need not be proportional."""

    title = "gradient-boosted trees for a piecewise-constant hazard"
    cost = 0.5
    capabilities = Capabilities(delayed_entry=True)
    fitted: ClassVar[type[Fitted]] = FittedBoosting
    default_search: ClassVar[Search] = {
        "depth": Choices(choices=(1, 2, 3, 4, 6)),
        "min_events": Range(low=0.5, high=30, log=True),
        "column_fraction": Range(low=0.2, high=1),
    }

    intervals: int = Field(12, ge=1, le=200, description="Intervals of constant hazard.")
    depth: int = Field(3, ge=1, le=12, description="Maximum depth of a tree.")
    learning_rate: float = Field(0.1, gt=0, le=1, description="Shrinkage of each tree.")
    rounds: int = Field(1000, ge=1, le=100_000, description="Maximum number of trees per fold.")
    min_events: float = Field(1, gt=0, description="Minimum expected event count in a leaf.")
    column_fraction: float = Field(
        0.7, gt=0, le=1, description="Fraction of the columns tried at each split."
    )
    folds: int = Field(
        5,
        ge=2,
        le=100,
        description="Folds of the training rows that choose the number of trees. The fit is the "
        "average of the folds' fits.",
    )

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        return row_count * self.intervals * (4.0 * column_count + self.folds * (column_count + 40))

    def fit(self, cohort: Cohort, seed: int) -> FittedBoosting:
        if not cohort.event.any():
            raise FitError("The training rows have no events.")
        edges = choose_edges(cohort.outcome, self.intervals)
        counts = count_by_interval(cohort.outcome, edges)
        can_validate = len(np.unique(cohort.patient[cohort.event])) >= self.folds
        structures, losses = self._boost_folds(cohort, counts, seed) if can_validate else ([], [])
        trees = TreeArrays.from_structures(structures, 1 / self.folds)
        notes = (_ROUND_LIMIT_REACHED,) if len(losses) == self.rounds else ()
        return FittedBoosting(
            trees=trees,
            edges=edges,
            increments=counts.estimate_increments(trees.sum_trees(cohort.x, len(edges) - 1)),
            diagnostics={"rounds": len(losses)},
            traces={"validation loss": np.array([losses])} if losses else {},
            notes=notes if can_validate else (_TOO_FEW_EVENTS,),
        )

    def _boost_folds(
        self, cohort: Cohort, counts: IntervalCounts, seed: int
    ) -> tuple[list[dict[str, Any]], list[float]]:
        """Return all folds' trees up to the round of minimum held-out loss, and the loss curve."""
        import lightgbm

        row, interval = np.nonzero(counts.exposure)
        expected = counts.exposure[row, interval] * counts.estimate_increments()[interval]
        dataset = lightgbm.Dataset(
            np.column_stack([np.float32(cohort.x)[row], np.float32(interval)]),
            counts.events[row, interval],
            init_score=np.log(expected),
        )
        rng = np.random.default_rng(seed)
        fold = assign_stratified_folds(cohort.event, cohort.patient, self.folds, rng)[row]
        history: dict[str, Any] = lightgbm.cv(
            self._build_parameters(seed),
            dataset,
            self.rounds,
            [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(self.folds)],
            callbacks=[lightgbm.early_stopping(_EARLY_STOPPING_ROUNDS, verbose=False)],
            return_cvbooster=True,
        )
        losses = history["valid poisson-mean"]
        dumps = history["cvbooster"].dump_model(num_iteration=len(losses))
        return [tree["tree_structure"] for dump in dumps for tree in dump["tree_info"]], losses

    def _build_parameters(self, seed: int) -> dict[str, Any]:
        return {
            "objective": "poisson",
            # LightGBM adds this to the score in the Hessian. Near 0, that is the expected count.
            "poisson_max_delta_step": 1e-6,
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "num_leaves": 2**self.depth,
            "min_sum_hessian_in_leaf": self.min_events,
            "min_data_in_leaf": 1,
            "lambda_l2": 10.0,
            "feature_fraction_bynode": self.column_fraction,
            # Random thresholds make the sum of trees smoother than optimal thresholds do.
            "extra_trees": True,
            "max_bin": 63,
            "feature_pre_filter": False,
            "use_missing": False,
            "seed": seed // 2,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
