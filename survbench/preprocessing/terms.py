"""Derived columns: logarithms, splines and interactions, stored as data."""

from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np

from survbench.config.preprocessing import MIN_KNOT_COUNT, PreprocessingConfig, Transform
from survbench.data.cohort import Cohort, Column
from survbench.errors import InputError
from survbench.preprocessing.encoding import Encoding, compute_scaling
from survbench.preprocessing.splines import (
    compute_spline_column,
    format_spline_column,
    select_knots,
)
from survbench.records import Array, Record

LOG_OFFSETS = {"log": 0.0, "log1p": 1.0}
"""The constant that each logarithm adds to its argument."""


class Factor(Record):
    """A function of one unscaled column of `Terms.encoding`."""

    index: int
    function: Literal["identity", "log", "log1p", "spline"] = "identity"
    knots: tuple[float, ...] = ()
    knot_index: int = 0

    def compute_values(self, values: Array, low: Array) -> Array:
        """Return (rows,). A value without a logarithm is replaced by the training minimum."""
        column = values[:, self.index]
        if self.function == "spline":
            return compute_spline_column(column, self.knots, self.knot_index)
        if self.function == "identity":
            return column
        offset = LOG_OFFSETS[self.function]
        return np.log(offset + np.where(column > -offset, column, low[self.index]))


class Terms(Record):
    """The columns of every input that is transformed or is part of an interaction."""

    encoding: Encoding
    inputs: tuple[Column, ...]
    """The columns of `encoding`."""
    products: tuple[tuple[Factor, ...], ...]
    """Each output column is the product of one factor, or of two for an interaction."""
    origin: Array
    scale: Array

    def transform(self, x: Array) -> Array:
        """Compute (rows, products) from `x` (rows, raw columns)."""
        return (_multiply_factors(self.products, self.encoding, x) - self.origin) / self.scale


def fit_terms(
    config: PreprocessingConfig, raw: Cohort, encoding: Encoding
) -> tuple[Terms, tuple[Column, ...]]:
    """Return the terms and their columns. `encoding` covers `config.term_columns`."""
    inputs = encoding.build_columns(raw.columns)
    values = encoding.encode_unscaled(raw.x)
    main_effects: dict[str, list[tuple[Factor, Column]]] = {}
    for index, column in enumerate(inputs):
        observed = values[~np.isnan(raw.x[:, encoding.source[index]]), index]
        main_effects.setdefault(column.source, []).extend(
            _build_factors(index, column, config.transforms.get(column.source), observed)
        )
    products: list[tuple[Factor, ...]] = [(f,) for pairs in main_effects.values() for f, _ in pairs]
    columns = [column for pairs in main_effects.values() for _, column in pairs]
    for first, second in config.interactions:
        for (f, a), (g, b) in product(main_effects[first], main_effects[second]):
            products.append((f, g))
            columns.append(_build_interaction_column(a, b))
    _, _, origin, scale = compute_scaling(_multiply_factors(tuple(products), encoding, raw.x))
    terms = Terms(
        encoding=encoding, inputs=inputs, products=tuple(products), origin=origin, scale=scale
    )
    scaled = zip(columns, origin.tolist(), scale.tolist(), strict=True)
    return terms, tuple(replace(column, origin=o, scale=s) for column, o, s in scaled)


def _multiply_factors(
    products: tuple[tuple[Factor, ...], ...], encoding: Encoding, x: Array
) -> Array:
    values = encoding.encode_unscaled(x)
    factor_values = ([f.compute_values(values, encoding.low) for f in fs] for fs in products)
    return np.column_stack([np.prod(factors, axis=0) for factors in factor_values])


def _build_factors(
    index: int, column: Column, transform: Transform | None, observed: Array
) -> list[tuple[Factor, Column]]:
    name = column.name
    if transform is None:
        return [(Factor(index=index), column)]
    if column.kind == "level":
        raise InputError(f"`transforms` names `{column.source}`, which is categorical. Remove it.")
    if isinstance(transform, str):
        minimum = observed.min(initial=np.inf) if len(observed) else 0.0
        if minimum <= -LOG_OFFSETS[transform]:
            hint = "`log1p`, which is log(1 + value)," if minimum > -1 else "`spline`"
            raise InputError(
                f"`transforms`: `{name}` has the value {minimum:g}, where `{transform}` is "
                f"undefined. Use {hint} instead."
            )
        label = f"{transform}({name})"
        formula = label if transform == "log" else f"log(1 + {name})"
        logged = replace(column, name=label, kind="log", formula=formula)
        return [(Factor(index=index, function=transform), logged)]
    setting = transform.spline
    knots = tuple(select_knots(observed, setting).tolist()) if isinstance(setting, int) else setting
    if len(knots) < MIN_KNOT_COUNT:
        raise InputError(
            f"`transforms`: `{name}` has too few distinct values for a spline's {MIN_KNOT_COUNT} "
            "knots. Give the knots, as in `{spline: [0, 1, 9]}`, or remove the transform."
        )
    linear = replace(column, kind="spline", knots=knots)
    factors = [(Factor(index=index), linear)]
    for k in range(len(knots) - 2):
        formula = format_spline_column(name, knots, k)
        nonlinear = replace(linear, name=name + "'" * (k + 1), formula=formula)
        factor = Factor(index=index, function="spline", knots=knots, knot_index=k)
        factors.append((factor, nonlinear))
    return factors


def _build_interaction_column(first: Column, second: Column) -> Column:
    formulas = (
        f"[{c.name}]" if c.kind == "level" else c.formula or c.name for c in (first, second)
    )
    return Column(
        f"{first.name}:{second.name}",
        "gene" if "gene" in (first.role, second.role) else "clinical",
        source=first.source,
        partner=second.source,
        kind="interaction",
        formula=" * ".join(formulas),
    )
