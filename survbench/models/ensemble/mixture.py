"""A fitted ensemble."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import SerializeAsAny, model_validator

from survbench.data.cohort import Cohort
from survbench.models.chunks import map_groups
from survbench.models.protocol import Fitted, Prediction
from survbench.models.registry import load_model_class
from survbench.preprocessing.normal_scores import NormalScores
from survbench.records import Array, Record


class MemberTransform(Record):
    """The column subset and optional normal-score transform of one member."""

    columns: Array
    scores: NormalScores | None = None

    def transform(self, x: Array) -> Array:
        x = np.take(x, self.columns, axis=1)
        return self.scores.transform(x) if self.scores else x

    def transform_cohort(self, cohort: Cohort) -> Cohort:
        validation = None if cohort.validation is None else self.transform_cohort(cohort.validation)
        columns = tuple(cohort.columns[j] for j in self.columns)
        return replace(cohort, x=self.transform(cohort.x), columns=columns, validation=validation)


class FittedMember(Record):
    type: str
    view: MemberTransform
    fitted: SerializeAsAny[Fitted]

    @model_validator(mode="before")
    @classmethod
    def _validate_fitted_type(cls, fields: dict[str, Any]) -> dict[str, Any]:
        fitted = load_model_class(fields["type"]).fitted.model_validate(fields["fitted"])
        return fields | {"fitted": fitted}

    def predict_survival(self, x: Array, times: Array) -> Array:
        return self.fitted.predict(self.view.transform(x), times).require_survival()

    def predict_cohort(self, cohort: Cohort, times: Array) -> Array:
        """Predict survival in each row's stratum, given no event by `cohort.start_time`."""
        start_time = cohort.start_time
        curve_times, indices = np.unique(np.append(start_time, times), return_inverse=True)
        strata = np.zeros(len(cohort)) if cohort.outcome.stratum is None else cohort.outcome.stratum

        def predict_stratum(stratum: int, x: Array) -> dict[str, Array]:
            member = self if cohort.outcome.stratum is None else self.select_stratum(int(stratum))
            return {"survival": member.predict_survival(x, curve_times)}

        survival = map_groups(predict_stratum, cohort.x, strata)["survival"][:, indices]
        return survival[:, 1:] / (_clip_survival(survival[:, :1]) if start_time else 1.0)

    def select_stratum(self, stratum: int) -> FittedMember:
        return self.model_copy(update={"fitted": self.fitted.select_stratum(stratum)})


class FittedEnsemble(Fitted):
    members: dict[str, FittedMember]
    weights: dict[str, float]
    """The weight of each member, by label. They sum to 1."""
    risk_times: Array
    """Quantiles of the training event times."""
    start_time: float = 0.0
    """Under delayed entry, the curves that are averaged are conditional on no event by this time.

    Before it the risk sets are small, and a member's error there would distort its weight.
    """

    def predict(self, x: Array, times: Array) -> Prediction:
        """Average the members' curves. The risk is the mean event probability over `risk_times`."""
        all_times = np.concatenate([[self.start_time], self.risk_times, times])
        unique_times, indices = np.unique(all_times, return_inverse=True)
        mean, conditional = np.zeros((2, len(x), len(unique_times)))
        for label, member in self.members.items():
            survival = member.predict_survival(x, unique_times)
            mean += self.weights[label] * survival
            at_start = _clip_survival(survival[:, indices[:1]]) if self.start_time else 1.0
            conditional += self.weights[label] * np.minimum(survival / at_start, 1.0)
        if self.start_time:
            is_late = unique_times > self.start_time
            mean[:, is_late] = mean[:, indices[:1]] * conditional[:, is_late]
        risk_indices, requested_indices = np.split(indices[1:], [len(self.risk_times)])
        # Clip, because rounding can make the weights sum to more than 1.
        risk = 1 - np.minimum(conditional.take(risk_indices, axis=1), 1.0).mean(axis=1)
        return Prediction(risk, np.minimum(mean.take(requested_indices, axis=1), 1.0))

    def select_stratum(self, stratum: int) -> FittedEnsemble:
        members = {label: member.select_stratum(stratum) for label, member in self.members.items()}
        return self.model_copy(update={"members": members})


def _clip_survival(survival: Array) -> Array:
    return np.maximum(survival, 1e-300, dtype=np.float64)
