"""The `scoring:` block."""

from typing import Annotated

from pydantic import Field

from survbench.records import Record

PositiveTime = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ScoringConfig(Record):
    reference: str | None = Field(
        None,
        description="The model that the other models are compared with. "
        "By default the first of type `cox`, or else the first model.",
    )
    times: tuple[PositiveTime, ...] = Field(
        (),
        max_length=20,
        description="Horizons for the Brier score, AUC, calibration and net benefit, in the unit "
        "of `time`. By default one horizon, near the median event time.",
    )
    until: PositiveTime | None = Field(
        None,
        description="The upper time limit of Uno's C, the integrated Brier score, the mean AUC and "
        "restricted means. By default the time at which 10% of held-out patients "
        "remain at risk.",
    )
    start: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = Field(
        None,
        description="With `dataset.entry`: curves and scores are conditional on being event-free "
        "at this time. By default the first time at which enough patients are at risk.",
    )
    thresholds: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        (),
        max_length=100,
        description="Risk thresholds at which net benefit is tabulated. "
        "By default those of the decision curve.",
    )
    subgroups: tuple[str, ...] = Field(
        (),
        description="Columns within whose levels performance is reported; they need not be "
        "predictors. A numeric column with over 10 values is cut at its tertiles. "
        "`dataset.batch` and `dataset.strata` are always reported.",
    )
