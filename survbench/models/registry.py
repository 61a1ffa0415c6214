"""Model types by name. Other packages register theirs as `survbench.models` entry points."""

from importlib.metadata import entry_points
from pkgutil import resolve_name

from survbench.data.outcome import Outcome
from survbench.models.protocol import Model

BUILT_IN_MODELS = {
    "cox": "survbench.models.linear.cox:Cox",
    "weibull": "survbench.models.linear.parametric:Weibull",
    "lognormal": "survbench.models.linear.parametric:LogNormal",
    "cox-lasso": "survbench.models.linear.penalised:CoxLasso",
    "cox-ridge": "survbench.models.linear.penalised:CoxRidge",
    "coxboost": "survbench.models.linear.coxboost:CoxBoost",
    "fine-gray": "survbench.models.linear.fine_gray:FineGray",
    "score": "survbench.models.linear.score:Score",
    "rsf": "survbench.models.random_forest:RandomSurvivalForest",
    "bagging": "survbench.models.random_forest:Bagging",
    "cforest": "survbench.models.random_forest:ConditionalForest",
    "kaplan-meier": "survbench.models.kaplan_meier:KaplanMeier",
    "deepsurv": "survbench.models.deepsurv.model:DeepSurv",
    "pc-hazard": "survbench.models.deepsurv.pc_hazard:PcHazard",
    "boosting": "survbench.models.boosting.model:Boosting",
    "proportional-odds": "survbench.models.proportional_odds.model:ProportionalOdds",
    "cph-tree": "survbench.models.bart.model:CphTree",
    "weibull-tree": "survbench.models.bart.model:WeibullTree",
    "aft-tree": "survbench.models.bart.model:AftTree",
    "ensemble": "survbench.models.ensemble:Ensemble",
    "external": "survbench.models.external.model:External",
}


def get_model_types() -> dict[str, str]:
    """Map the name of each model type to the `module:class` path of its class."""
    return {
        entry_point.name: entry_point.value
        for entry_point in entry_points(group="survbench.models")
    } | BUILT_IN_MODELS


def is_model_type(name: str) -> bool:
    return name in BUILT_IN_MODELS or name in get_model_types()


def load_model_class(name: str) -> type[Model]:
    """Import the class of model type `name`. Raise `KeyError` if it is not registered."""
    return resolve_name(BUILT_IN_MODELS.get(name) or get_model_types()[name])


def get_model_title(name: str) -> str:
    """Return the type's noun phrase. A plug-in that is not installed is named by its type."""
    title = load_model_class(name).title if is_model_type(name) else ""
    return title or f"a model of type {name}"


def supports_outcome(name: str, outcome: Outcome) -> bool:
    """Return whether the model type `name`, with its default settings, can fit `outcome`."""
    is_registered = name in BUILT_IN_MODELS or name in get_model_types()
    return is_registered and (
        load_model_class(name)().get_study_capabilities().supports_outcome(outcome)
    )
