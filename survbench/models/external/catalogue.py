"""The estimator classes that a config may name. No other name is ever imported."""

import inspect
from importlib.util import find_spec
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any

from survbench.errors import InputError

_CLASS_NAMES = {
    "sksurv.ensemble": (
        "ComponentwiseGradientBoostingSurvivalAnalysis",
        "ExtraSurvivalTrees",
        "GradientBoostingSurvivalAnalysis",
        "RandomSurvivalForest",
    ),
    "sksurv.linear_model": ("CoxPHSurvivalAnalysis", "CoxnetSurvivalAnalysis", "IPCRidge"),
    "sksurv.svm": (
        "FastKernelSurvivalSVM",
        "FastSurvivalSVM",
        "HingeLossSurvivalSVM",
        "MinlipSurvivalAnalysis",
        "NaiveSurvivalSVM",
    ),
    "sksurv.tree": ("ExtraSurvivalTree", "SurvivalTree"),
    "lifelines": (
        "AalenAdditiveFitter",
        "CoxPHFitter",
        "LogLogisticAFTFitter",
        "LogNormalAFTFitter",
        "WeibullAFTFitter",
    ),
    "hazardous": ("SurvivalBoost",),
}
ESTIMATORS = tuple(f"{module}.{name}" for module, names in _CLASS_NAMES.items() for name in names)
DISTRIBUTIONS = {
    "sksurv": ("scikit-survival", "scikit-learn"),
    "lifelines": ("lifelines",),
    "hazardous": ("hazardous", "scikit-learn"),
}
"""By import name: the distributions whose versions determine a fit."""


def get_package_name(estimator: str) -> str:
    return estimator.partition(".")[0]


def load_estimator_class(estimator: str) -> type:
    """Import `estimator`, which must be one of `ESTIMATORS`."""
    if find_spec(package := get_package_name(estimator)) is None:
        raise InputError(
            f"`{estimator}` needs {DISTRIBUTIONS[package][0]}. "
            "Install it with: pip install 'survbench[external]'"
        )
    return resolve_name(estimator)


def get_default_parameters(estimator_class: type) -> dict[str, Any]:
    """Return each constructor parameter's default."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(estimator_class).parameters.items()
        # lifelines' `strata` names columns, which reach the estimator encoded and renamed.
        if parameter.kind is not parameter.VAR_KEYWORD and name != "strata"
    }


def get_numeric_types(estimator_class: type, name: str) -> set[type]:
    """Return which of `int` and `float` the parameter accepts.

    scikit-learn's constraints take precedence, as a real parameter may have a default such as 0.
    """
    if constraints := getattr(estimator_class, "_parameter_constraints", {}).get(name):
        declared = [getattr(constraint, "type", constraint) for constraint in constraints]
        return {
            int if number_type is Integral else float
            for number_type in declared
            if isinstance(number_type, type) and issubclass(number_type, Real)
        }
    default = get_default_parameters(estimator_class)[name]
    return {int, float} if default is None else {type(default)} & {int, float}
