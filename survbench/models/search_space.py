"""A model's search space, validated against the model's settings before any fit."""

from dataclasses import dataclass
from itertools import product
from math import prod, sqrt
from typing import Any, get_args

from survbench.config.experiment import ModelConfig
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.search import Choices, Range, Search
from survbench.config.validation import format_suggestion, validate_config
from survbench.errors import InputError
from survbench.models.entry import resolve_entry

TrialSettings = dict[str, Any]
"""Maps each searched key to its value."""


def apply_settings(
    entry: ModelConfig, settings: TrialSettings, error_context: str = "search"
) -> ModelConfig:
    """Return the unresolved entry with `settings` applied and `search` removed."""
    preprocessing_settings = {
        key: value for key, value in settings.items() if key in PreprocessingConfig.model_fields
    }
    model_settings: TrialSettings = dict(entry.settings)
    for key, value in settings.items():
        name, _, nested_key = key.partition(".")
        if nested_key:
            model_settings[name] = model_settings.get(name, {}) | {nested_key: value}
        elif key not in preprocessing_settings:
            model_settings[key] = value
    preprocessing = entry.preprocessing.model_dump(exclude_defaults=True) | preprocessing_settings
    return ModelConfig(
        type=entry.type,
        preprocessing=validate_config(PreprocessingConfig, preprocessing, error_context),
        settings=model_settings,
    )


@dataclass(frozen=True)
class SearchSpace:
    ranges: Search
    integer_keys: frozenset[str]
    """The keys with integer ranges."""
    initial_settings: TrialSettings
    """The first trial: the entry's own values, clipped to any user-specified ranges."""

    def enumerate_grid(self, max_trials: int) -> list[TrialSettings] | None:
        """List all combinations except the first trial's, or None if they exceed `max_trials`."""
        options: list[Any] = []
        for key, domain in self.ranges.items():
            if isinstance(domain, Choices):
                options.append(domain.choices)
            elif key in self.integer_keys:
                options.append(range(int(domain.low), int(domain.high) + 1))
            else:
                return None
        if prod(map(len, options)) > max_trials:
            return None
        grid = [dict(zip(self.ranges, values, strict=True)) for values in product(*options)]
        remaining = [values for values in grid if values != self.initial_settings]
        return remaining if len(remaining) < max_trials else None


def build_search_space(label: str, entry: ModelConfig) -> SearchSpace:
    """Build the space of an unresolved entry. Default ranges skip explicitly set keys."""
    error_context = f"models.{label}.search"
    resolved_entry = resolve_entry(entry, f"models.{label}")
    model = type(resolved_entry.model)
    default_ranges = {
        key: domain for key, domain in model.default_search.items() if key not in entry.settings
    }
    ranges = entry.search or default_ranges
    current_values = entry.preprocessing.model_dump(mode="json")
    current_values |= resolved_entry.settings
    fields = PreprocessingConfig.model_fields | model.model_fields
    types_by_key = {key: _get_member_types(field.annotation) for key, field in fields.items()}
    nested_settings = resolved_entry.model.list_nested_settings() if ranges else {}
    for key, setting in nested_settings.items():
        current_values[key], types_by_key[key] = setting
    required_settings = {k: v for k, v in entry.settings.items() if fields[k].is_required()}
    default_entry = ModelConfig(type=entry.type, settings=required_settings)
    integer_keys = set()
    for key, domain in ranges.items():
        if key not in types_by_key:
            raise InputError(
                f"{error_context}: unknown key `{key}`. "
                f"{format_suggestion(key, types_by_key, max_listed=40)}"
            )
        types = types_by_key[key]
        # scikit-learn reads an integer as a count, and a float as a fraction.
        if key in nested_settings and int in types and _has_integer_bounds(domain):
            types = {int}
        if isinstance(domain, Range) and float not in types:
            if int not in types:
                raise InputError(
                    f"{error_context}: `{key}` is not a number, so it has no `low` and `high`. "
                    "List its values under `choices`."
                )
            integer_keys.add(key)
        for value in domain.choices if isinstance(domain, Choices) else (domain.low, domain.high):
            # Against the defaults: a conflict between two values fails only its trial.
            resolve_entry(apply_settings(default_entry, {key: value}, error_context), error_context)
    initial_settings = {
        key: _clip_to_range(current_values[key], domain, key in integer_keys)
        if entry.search
        else current_values[key]
        for key, domain in ranges.items()
    }
    return SearchSpace(ranges, frozenset(integer_keys), initial_settings)


def _has_integer_bounds(domain: Range | Choices) -> bool:
    return isinstance(domain, Range) and domain.low.is_integer() and domain.high.is_integer()


def _get_member_types(annotation: Any) -> set[Any]:
    """Return the member types of a union, without constraints."""
    if getattr(annotation, "__origin__", None) in (tuple, list, dict):
        return set()
    arguments = get_args(annotation)
    if not arguments:
        return {annotation} if isinstance(annotation, type) else set()
    return set().union(*map(_get_member_types, arguments))


def _clip_to_range(value: Any, domain: Range | Choices, is_integer: bool) -> Any:
    if isinstance(domain, Choices):
        return value if value in domain.choices else domain.choices[0]
    if not isinstance(value, int | float):
        # An unset count, such as `screen`, starts at its minimum, which every model can fit.
        midpoint = sqrt(domain.low * domain.high) if domain.log else (domain.low + domain.high) / 2
        value = domain.low if is_integer else midpoint
    value = min(max(value, domain.low), domain.high)
    return int(value) if is_integer else float(value)
