"""Column selection and preprocessing keys, accepted by every model."""

from itertools import pairwise
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from survbench.records import Record

LikelihoodFamily = Literal["cox", "weibull", "lognormal"]
ImputationMethod = Literal["regression", "multiple", "median", "indicator", "complete_cases"]

DEFAULT_KNOT_COUNT = 4
MIN_KNOT_COUNT, MAX_KNOT_COUNT = 3, 7


class SplineConfig(Record):
    """A restricted cubic spline."""

    spline: int | tuple[float, ...] = Field(description="The number of knots, or the knots.")

    @field_validator("spline")
    @classmethod
    def _check_knots(cls, knots: int | tuple[float, ...]) -> int | tuple[float, ...]:
        count = knots if isinstance(knots, int) else len(knots)
        if not MIN_KNOT_COUNT <= count <= MAX_KNOT_COUNT:
            raise ValueError(
                f"a spline has {MIN_KNOT_COUNT} to {MAX_KNOT_COUNT} knots, not {count}"
            )
        if isinstance(knots, tuple) and not all(-inf < a < b < inf for a, b in pairwise(knots)):
            raise ValueError(f"knots must be finite and increasing, but are {list(knots)}")
        return knots


def _parse_transform(transform: Any) -> Any:
    if transform in ("log", "log1p") or isinstance(transform, SplineConfig):
        return transform
    if transform == "spline":
        return SplineConfig(spline=DEFAULT_KNOT_COUNT)
    if isinstance(transform, dict) and set(transform) == {"spline"}:
        return SplineConfig.model_validate(transform)
    raise ValueError(
        f"{transform!r} is not a transform. Use `log`, `log1p`, `spline`, `{{spline: 3}}` for a "
        "number of knots, or `{spline: [0, 1, 9]}` for the knots."
    )


Transform = Annotated[Literal["log", "log1p"] | SplineConfig, BeforeValidator(_parse_transform)]
Level = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]


class PreprocessingConfig(Record):
    columns: Literal["all", "clinical", "genes"] | tuple[str, ...] = Field(
        "all", description="The columns that this model may use. The treatment is always included."
    )
    transforms: dict[str, Transform] = Field(
        {},
        description="By column: `log`, `log1p`, or `spline` for a restricted cubic spline with 4 "
        "knots. `{spline: 3}` sets the number of knots, and `{spline: [0, 1, 9]}` the knots.",
    )
    interactions: tuple[tuple[str, str], ...] = Field(
        (), description="Pairs of columns whose product is added, such as `[[age, sex]]`."
    )
    reference_levels: dict[str, Level] = Field(
        {}, description="By categorical column: the reference level. By default the first."
    )
    imputation: ImputationMethod = Field(
        "regression", description="How missing values are handled; see docs/preprocessing.md."
    )
    imputations: int = Field(
        20, ge=2, le=200, description="With `imputation: multiple`: the number of imputations."
    )
    screen: int | None = Field(
        None, ge=1, description="Keep this many genes, ranked on each split's training rows."
    )
    shave: int | None = Field(
        None, ge=1, le=1000, description="Replace the genes with this many gene-shaving metagenes."
    )
    gene_sets: Path | None = Field(
        None, description="A GMT file. The genes are replaced by one metagene for each set."
    )
    centre_batches: bool = Field(
        True, description="With `dataset.batch`: subtract each batch's mean from each gene."
    )
    blind_steps: Literal["training", "all"] = Field(
        "training",
        description="The rows used for normalisation, batch centring and metagenes. These steps do "
        "not use the outcome; `all` runs them once and shares the result across splits and models.",
    )

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"transforms", "reference_levels"}))

    @property
    def term_columns(self) -> tuple[str, ...]:
        """The columns that `transforms` and `interactions` name."""
        return tuple(dict.fromkeys([*self.transforms, *sum(self.interactions, ())]))

    @field_validator("interactions", mode="before")
    @classmethod
    def _check_pair_shape(cls, pairs: Any) -> Any:
        if not isinstance(pairs, list | tuple) or not all(
            isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs
        ):
            raise ValueError("should be a list of pairs of columns, such as [[age, sex]].")
        return pairs

    @field_validator("interactions")
    @classmethod
    def _check_pairs(cls, pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        if any(first == second for first, second in pairs):
            raise ValueError("a pair needs two different columns. For a curve, use `transforms`.")
        if len({frozenset(pair) for pair in pairs}) < len(pairs):
            raise ValueError("a pair is listed twice. Remove one.")
        return pairs

    @model_validator(mode="after")
    def _check_metagene_options(self) -> Self:
        if self.shave and self.gene_sets:
            raise ValueError("set `shave` or `gene_sets`, not both")
        return self
