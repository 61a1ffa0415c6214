"""The model type `external`."""

import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, JsonValue, field_validator

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import format_suggestion
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.errors import FitError, InputError
from survbench.models.external.adapters import ADAPTERS, ExternalFit
from survbench.models.external.catalogue import (
    DISTRIBUTIONS,
    ESTIMATORS,
    get_default_parameters,
    get_numeric_types,
    get_package_name,
    load_estimator_class,
)
from survbench.models.protocol import Fitted, Model, NestedSetting
from survbench.warning_records import create_warning

_RISK_QUANTILES = (np.arange(10) + 0.5) / 10
_DEFAULT_OVERRIDES = {"fit_baseline_model": True, "show_progressbar": False}
_CURVE_REQUIREMENTS = {"loss": "coxph", "fit_baseline_model": True, "low_memory": False}
"""With another value of one of these parameters, scikit-survival predicts no curves."""


class External(Model):
    """An estimator of scikit-survival, lifelines or hazardous. It is scored, but not stored."""

    title = "another package's estimator"
    fitted: ClassVar[type[Fitted]] = ExternalFit  # type: ignore[type-abstract]
    is_storable = False

    estimator: str = Field(
        description="The class, such as `sksurv.ensemble.GradientBoostingSurvivalAnalysis`, "
        "`lifelines.WeibullAFTFitter` or `hazardous.SurvivalBoost`."
    )
    parameters: dict[str, JsonValue] = Field(
        {}, description="Its constructor's arguments. `search` names one as `parameters.NAME`."
    )

    @field_validator("estimator")
    @classmethod
    def _check_estimator(cls, name: str) -> str:
        if name not in ESTIMATORS:
            raise ValueError(
                f"`{name}` is not a supported estimator of scikit-survival, lifelines or "
                f"hazardous. {format_suggestion(name, ESTIMATORS, len(ESTIMATORS))}"
            )
        return name

    def get_capabilities(self) -> Capabilities:
        return Capabilities(competing_risks=get_package_name(self.estimator) == "hazardous")

    def get_library_versions(self) -> dict[str, str]:
        return {name: version(name) for name in DISTRIBUTIONS[get_package_name(self.estimator)]}

    def list_nested_settings(self) -> dict[str, NestedSetting]:
        estimator_class = load_estimator_class(self.estimator)
        values = get_default_parameters(estimator_class) | self._build_arguments(seed=0)
        return {
            f"parameters.{name}": NestedSetting(value, get_numeric_types(estimator_class, name))
            for name, value in values.items()
        }

    def predicts_curves(self) -> bool:
        if not hasattr(load_estimator_class(self.estimator), "predict_survival_function"):
            return False
        return all(
            self.parameters.get(k, value) == value for k, value in _CURVE_REQUIREMENTS.items()
        )

    def check_columns(self, columns: Sequence[Column], preprocessing: PreprocessingConfig) -> None:
        """Import the estimator, and check its parameters as far as its constructor does."""
        self._build_estimator(seed=0)

    def fit(self, cohort: Cohort, seed: int) -> ExternalFit:
        if not cohort.event.any():
            raise FitError("the training rows have no events")
        estimator, adapter = self._build_estimator(seed), ADAPTERS[get_package_name(self.estimator)]
        column_indices = np.flatnonzero(np.ptp(cohort.x, axis=0) > 0)
        outcome = _shift_zero_times(cohort.outcome)
        with warnings.catch_warnings(record=True, action="ignore") as caught:
            for category in (UserWarning, RuntimeWarning):
                warnings.simplefilter("always", category)
            try:
                adapter.fit_estimator(estimator, cohort.x[:, column_indices], outcome)
            except (ValueError, ArithmeticError) as error:
                raise FitError(f"{self.estimator} failed: {_shorten_message(error)}") from error
        messages = {warning.category: _shorten_message(warning.message) for warning in caught}
        return adapter(
            estimator=estimator,
            column_indices=column_indices,
            risk_times=np.unique(np.quantile(outcome.time[outcome.event], _RISK_QUANTILES)),
            has_curves=self.predicts_curves(),
            cause_count=outcome.cause_count,
            notes=tuple(
                create_warning("external_warning", "The estimator warned: {text}", text=text)
                for text in messages.values()
            ),
        )

    def _build_arguments(self, seed: int) -> dict[str, Any]:
        defaults = get_default_parameters(load_estimator_class(self.estimator))
        for name in self.parameters:
            if name not in defaults:
                raise InputError(
                    f"`{self.estimator}` takes no parameter `{name}`. "
                    + format_suggestion(name, defaults, max_listed=40)
                )
        overrides = _DEFAULT_OVERRIDES | {"random_state": seed}
        return {name: overrides[name] for name in overrides.keys() & defaults} | self.parameters

    def _build_estimator(self, seed: int) -> Any:
        arguments = self._build_arguments(seed)
        try:
            return load_estimator_class(self.estimator)(**arguments)
        except (TypeError, ValueError) as error:
            raise InputError(f"`{self.estimator}` rejects its `parameters`: {error}") from None


def _shift_zero_times(outcome: Outcome) -> Outcome:
    """Replace a time of 0 by half the smallest positive time, for models of log time."""
    min_time = outcome.time.min(where=outcome.time > 0, initial=outcome.time.max())
    return replace(outcome, time=outcome.time.clip(min_time / 2))


def _shorten_message(message: object) -> str:
    return textwrap.shorten(str(message), 300, placeholder=" ...")
