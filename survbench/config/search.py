"""A model's `search:` ranges and the `tune:` block."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from survbench.records import Record


class Range(Record):
    """A numeric search range with inclusive bounds. Integer settings are sampled as integers."""

    low: float = Field(allow_inf_nan=False, description="The lower bound.")
    high: float = Field(allow_inf_nan=False, description="The upper bound.")
    log: bool = Field(False, description="Sample uniformly on a log scale.")

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"`low` ({self.low:g}) is above `high` ({self.high:g}): swap them")
        if self.log and self.low <= 0:
            raise ValueError(f"`log: true` requires `low` above 0, but `low` is {self.low:g}")
        return self


class Choices(Record):
    choices: tuple[Any, ...] = Field(min_length=1, description="The candidate values.")


def _get_space_tag(space: Any) -> str:
    has_choices = isinstance(space, Choices) or (isinstance(space, dict) and "choices" in space)
    return "Choices" if has_choices else "Range"


Space = Annotated[
    Annotated[Range, Tag("Range")] | Annotated[Choices, Tag("Choices")],
    Discriminator(_get_space_tag),
]
Search = dict[str, Space]


class TuningConfig(Record):
    trials: int = Field(
        30, ge=1, le=10_000, description="The number of trials per model and split."
    )
    sampler: Literal["tpe", "random"] = Field(
        "tpe", description="Optuna's TPE, or independent random draws as in DeepSurv's paper."
    )
    metric: str | None = Field(
        None,
        description="The objective: `brier`, `c_index`, `uno_c`, `r2` or `auc`. By default "
        "`brier`, the only one that rewards calibration, or `c_index` for start-stop rows.",
    )
    gap_penalty: float | None = Field(
        None,
        ge=0,
        allow_inf_nan=False,
        description="The fraction of the gap between a trial's training and validation scores that "
        "is applied as a penalty. By default 0.1 for `random`, and 0 for `tpe`.",
    )
    folds: int = Field(
        3,
        ge=1,
        le=100,
        description="The number of inner folds of the training rows; 1 uses a single 20% holdout. "
        "If a split column has `valid` rows, they are used instead.",
    )
    prune: bool = Field(
        True,
        description="Stop a trial when its score on the completed inner folds is worse than the "
        "median.",
    )
