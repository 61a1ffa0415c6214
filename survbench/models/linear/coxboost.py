"""CoxBoost: componentwise likelihood-based boosting of a Cox model."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from survbench.config.search import Choices, Search
from survbench.data.cohort import Cohort
from survbench.models.linear.paths.boosting import EARLY_STOPPING_ROUNDS, iter_boosting_path
from survbench.models.linear.paths.solver_state import DesignMatrix
from survbench.models.linear.shrinkage import PathSolution, RegularisedCox
from survbench.warning_records import WarningRecord, create_warning


class CoxBoost(RegularisedCox):
    """Componentwise boosting of a Cox model, which selects a sparse set of genes."""

    title = "componentwise likelihood-based boosting of a Cox model"
    default_search: ClassVar[Search] = {
        "steps": Choices(choices=(5, 10, 20, 35, 50, 75, 100, 150, 250, 500))
    }

    steps: int | None = Field(
        None, ge=0, description="Boosting steps. By default chosen by cross-validation."
    )
    max_steps: int = Field(1000, ge=1, description="Maximum steps in cross-validation.")
    step_size: float = Field(
        0.1,
        gt=0,
        lt=1,
        description="Approximate fraction of a full Newton update per step:"
        " the penalty is events x (1 / step_size - 1).",
    )

    def solve_path(self, design: DesignMatrix, cohort: Cohort, seed: int) -> PathSolution:
        iter_path = partial(iter_boosting_path, design, self.step_size)
        steps, cv_curve = self.steps, None
        notes: tuple[WarningRecord, ...] = ()
        if steps is None:
            max_steps = self.max_steps if design.penalised.any() else 0
            cv_curve = self.compute_cv_curve(
                partial(iter_path, max_steps), cohort, seed, EARLY_STOPPING_ROUNDS
            )
            steps = int(np.argmax(cv_curve))
            if steps == self.max_steps:
                template = (
                    "Boosting was still improving at its last step."
                    " Increase `max_steps` from {max_steps}."
                )
                notes = (create_warning("boosting_step_limit", template, max_steps=steps),)
        last_point = self.fit_last_point(partial(iter_path, steps), cohort)
        return PathSolution(last_point.coefficients, {"steps": steps}, cv_curve, notes)
