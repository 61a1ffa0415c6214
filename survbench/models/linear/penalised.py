"""Cox regression with a lasso or a ridge penalty."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from survbench.config.search import Range, Search
from survbench.data.cohort import Cohort
from survbench.models.linear.paths import lasso, ridge
from survbench.models.linear.paths.solver_state import DesignMatrix, PathPoint
from survbench.models.linear.shrinkage import PathSolution, RegularisedCox
from survbench.records import Array
from survbench.stats.risk_sets import RiskSets, build_risk_sets
from survbench.warning_records import create_warning

_NOT_CONVERGED_NOTE = create_warning(
    "penalised_fit_not_converged",
    "The fit did not converge because it separates the training rows."
    " Check for target leakage, or increase `penalty`.",
)


class _PenalisedCox(RegularisedCox):
    penalty: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="On the scale of glmnet's lambda. By default chosen by cross-validation.",
    )

    def select_and_fit(
        self,
        iter_path: Callable[[Array, RiskSets], Iterator[PathPoint]],
        penalties: Array,
        stopping_rounds: int,
        cohort: Cohort,
        seed: int,
    ) -> PathSolution:
        """Follow the decreasing `penalties` to `self.penalty`, or to the cross-validated best."""
        penalty, cv_curve = self.penalty, None
        if penalty is None:
            cv_curve = self.compute_cv_curve(
                partial(iter_path, penalties), cohort, seed, stopping_rounds
            )
            penalty = float(penalties[np.argmax(cv_curve)])
        warm_starts = np.append(penalties[penalties > penalty], penalty)
        last_point = self.fit_last_point(partial(iter_path, warm_starts), cohort)
        notes = () if last_point.converged else (_NOT_CONVERGED_NOTE,)
        return PathSolution(last_point.coefficients, {"penalty": penalty}, cv_curve, notes)


class CoxLasso(_PenalisedCox):
    """Cox regression with a lasso penalty, which selects a sparse set of genes."""

    title = "lasso-penalised Cox regression"
    default_search: ClassVar[Search] = {"penalty": Range(low=1e-3, high=0.3, log=True)}

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        return 4.0 * row_count * column_count

    def solve_path(self, design: DesignMatrix, cohort: Cohort, seed: int) -> PathSolution:
        penalties = lasso.build_lasso_penalties(design, build_risk_sets(cohort.outcome, self.ties))
        iter_path = partial(lasso.iter_lasso_path, design)
        return self.select_and_fit(iter_path, penalties, lasso.EARLY_STOPPING_ROUNDS, cohort, seed)


class CoxRidge(_PenalisedCox):
    """Cox regression with a ridge penalty, which shrinks all genes and excludes none."""

    title = "ridge-penalised Cox regression"
    default_search: ClassVar[Search] = {"penalty": Range(low=1e-3, high=1e3, log=True)}

    def solve_path(self, design: DesignMatrix, cohort: Cohort, seed: int) -> PathSolution:
        penalties = ridge.build_ridge_penalties(design, build_risk_sets(cohort.outcome, self.ties))
        rotated = ridge.compute_principal_components(design)
        iter_path = partial(ridge.iter_ridge_path, rotated)
        solution = self.select_and_fit(
            iter_path, penalties, ridge.EARLY_STOPPING_ROUNDS, cohort, seed
        )
        coefficients = ridge.restore_coefficients(solution.coefficients, rotated, design)
        return solution._replace(coefficients=coefficients)
