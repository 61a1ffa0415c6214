"""Default `dataset:` keys of each built-in cohort. A config may override any of them."""

from typing import Any

_OUTCOME_KEYS = {"time": "time", "event": "event"}
_STATUS_KEYS = {"event_values", "competing_values", "censored_values"}

BUILTIN_DEFAULTS: dict[str, dict[str, Any]] = {
    "metabric": {
        **_OUTCOME_KEYS,
        "time_unit": "months",
        "clinical": ("hormone_therapy", "radiotherapy", "chemotherapy", "er_positive", "age"),
    },
    "gbsg": {**_OUTCOME_KEYS, "time_unit": "months", "treatment": "hormone_therapy"},
    "support": {**_OUTCOME_KEYS, "time_unit": "days", "categorical": ("race", "cancer")},
    "mgus2": {
        **_OUTCOME_KEYS,
        "time_unit": "months",
        "event_values": ("progression",),
        "competing_values": ("death",),
        "censored_values": ("censored",),
    },
    "nki": {**_OUTCOME_KEYS, "time_unit": "years"},
    "glioma": {
        **_OUTCOME_KEYS,
        "time_unit": "months",
        "id": "sample",
        "clinical": ("age", "grade"),
        "batch": "study",
    },
    "whas": {**_OUTCOME_KEYS, "time_unit": "days", "id": "patient"},
    "linear": _OUTCOME_KEYS,
    "gaussian": _OUTCOME_KEYS,
    "treatment": {**_OUTCOME_KEYS, "treatment": "arm"},
}

SIMULATED_COHORTS = ("linear", "gaussian", "treatment")

FIXED_SPLIT_COHORTS = ("metabric", "gbsg", "support", *SIMULATED_COHORTS)
"""Cohorts that default to their published split. WHAS's has patients in both train and test."""


def apply_builtin_defaults(raw_config: dict[str, Any]) -> dict[str, Any]:
    """Merge the user's keys over the cohort's defaults, without defaults for excluded columns."""

    def is_used(column: str) -> bool:
        is_selected = raw_config.get("features") is None or column in get_column_names("features")
        return is_selected and column not in get_column_names("exclude")

    def get_column_names(key: str) -> list[Any]:
        value = raw_config.get(key)
        return list(value) if isinstance(value, list | tuple) else [value]

    defaults = dict(BUILTIN_DEFAULTS[raw_config["builtin"]])
    if "clinical" in defaults:
        defaults["clinical"] = tuple(filter(is_used, defaults["clinical"]))
    if "treatment" in defaults and not is_used(defaults["treatment"]):
        del defaults["treatment"]
    if defaults.get("batch", "") in get_column_names("exclude"):
        del defaults["batch"]
    if raw_config.keys() & _STATUS_KEYS:  # the three keys partition the statuses together
        defaults = {key: value for key, value in defaults.items() if key not in _STATUS_KEYS}
    return defaults | raw_config
