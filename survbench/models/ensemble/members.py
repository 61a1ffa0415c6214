"""Configuration and fitting of ensemble members."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from survbench.config.model_entries import normalise_model_entries
from survbench.config.preprocessing import LikelihoodFamily
from survbench.config.validation import format_suggestion, validate_config
from survbench.data.cohort import Cohort
from survbench.errors import FitError, InputError
from survbench.models.ensemble.mixture import FittedMember, MemberTransform
from survbench.models.protocol import Model
from survbench.models.registry import get_model_types, load_model_class
from survbench.preprocessing.normal_scores import NormalScores
from survbench.preprocessing.screening import rank_genes
from survbench.records import Array, Record


class Member(Record):
    """One ensemble member. Extra keys are the settings of its model type."""

    model_config = ConfigDict(extra="allow")

    type: str = Field(description="A model type. By default the member's label.")
    screen: int | None = Field(None, ge=1, description="Number of screened genes for this member.")
    ranks: bool = Field(
        False, description="Transform this member's columns to rank-based normal scores."
    )

    def build_model(self, error_context: str = "member") -> Model:
        return validate_config(
            load_model_class(self.type), self.model_extra, error_context, Member.model_fields
        )

    def count_columns(self, column_count: int) -> int:
        return min(column_count, self.screen or column_count)


def _build_member(model_type: str, **settings: Any) -> Member:
    return Member.model_validate({"type": model_type, **settings})


DEFAULT_MEMBERS = {
    member.type: member
    for member in (
        _build_member("cox-ridge", screen=5000, ranks=True, folds=5),
        _build_member("cox-lasso", screen=5000, folds=5),
        _build_member(
            "rsf",
            screen=200,
            trees=200,
            cuts=1,
            column_share=0.6,
            min_split=20,
            min_leaf=10,
            bootstrap=False,
            sample_share=0.4,
        ),
        _build_member(
            "aft-tree", screen=200, shrinkage=4, chains=2, warmup=500, draws=1000, keep=100
        ),
        _build_member("pc-hazard", screen=200, ranks=True, members=5),
        _build_member("proportional-odds", screen=200),
    )
}
"""Diverse models, smoother and cheaper than their standalone defaults (docs/models/ensemble.md)."""


def _validate_members(members: dict[str, Member]) -> dict[str, Member]:
    excluded_types = ("ensemble", "score", "external")
    valid_types = [name for name in get_model_types() if name not in excluded_types]
    for label, member in members.items():
        if member.type not in valid_types:
            raise ValueError(
                f"`{member.type}` is not a valid ensemble member type. "
                + format_suggestion(member.type, valid_types, max_listed=30)
            )
        try:
            member.build_model(label)
        except InputError as error:
            # pydantic prefixes the file name and the ensemble's label.
            raise ValueError(str(error)) from None
    return members


Members = Annotated[
    dict[str, Member],
    BeforeValidator(partial(normalise_model_entries, key="members")),
    AfterValidator(_validate_members),
]


def fit_members(
    members: Mapping[str, Member], cohort: Cohort, seeds: Mapping[str, int]
) -> tuple[dict[str, FittedMember], dict[str, str]]:
    """Return the fitted members, and the error message of each member that failed, by label."""
    genes = np.flatnonzero(cohort.has_role("gene"))

    @cache
    def get_ranked_genes(family: LikelihoodFamily) -> Array:
        order = rank_genes([cohort.x], cohort.outcome, family)
        return order[np.isin(order, genes)]

    fitted, errors = {}, {}
    for label, member in members.items():
        model, columns = member.build_model(), np.arange(len(cohort.columns))
        if member.screen and member.screen < len(genes):
            columns = np.setdiff1d(columns, get_ranked_genes(model.family)[member.screen :])
        scores = NormalScores.from_data(cohort.x[:, columns]) if member.ranks else None
        member_transform = MemberTransform(columns=columns, scores=scores)
        try:
            if size_error := model.check_data_size(len(cohort), len(columns)):
                raise FitError(size_error)
            fit = model.fit(member_transform.transform_cohort(cohort), seeds[label])
            fitted[label] = FittedMember(type=member.type, view=member_transform, fitted=fit)
        except FitError as error:
            errors[label] = str(error)
    return fitted, errors
