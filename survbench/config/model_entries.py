"""The `models:` syntax, which an ensemble's `members:` shares."""

from collections.abc import Mapping
from typing import Any

from survbench.config.experiment import MAX_MODELS, ModelConfig
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import validate_config
from survbench.errors import InputError

COMMON_MODEL_KEYS = ("type", "search", *PreprocessingConfig.model_fields)
"""The keys that every model accepts in addition to its own settings."""


def normalise_model_entries(entries: Any, key: str = "models") -> dict[str, Any]:
    """Convert a list of types, or a mapping of labels to settings, to flat entries with a `type`.

    Raise `ValueError` for any other shape. An entry that is already a record is kept.
    """
    if isinstance(entries, list | tuple) and all(isinstance(label, str) for label in entries):
        entries = dict.fromkeys(entries)
    if not isinstance(entries, Mapping) or not 1 <= len(entries) <= MAX_MODELS:
        raise ValueError(
            f"`{key}` takes 1 to {MAX_MODELS} entries, each on a line of its own "
            "and without a dash, such as `cox: {}`."
        )
    normalised = {}
    for label, entry in entries.items():
        if not str(label).strip():
            raise ValueError(f"{key}.{label}: a model's label cannot be empty.")
        if isinstance(entry, Mapping | None):
            entry = {"type": label, **(entry or {})}
        elif not hasattr(entry, "type"):
            raise ValueError(
                f"{key}.{label}: should be a mapping of settings, or `{{}}` for the defaults."
            )
        normalised[label] = entry
    return normalised


def parse_model_entries(entries: Any, error_context: str) -> dict[str, ModelConfig]:
    try:
        flat_entries = normalise_model_entries(entries)
    except ValueError as error:
        raise InputError(f"{error_context}: {error}") from None
    return {
        label: entry
        if isinstance(entry, ModelConfig)
        else parse_model_entry(entry, f"{error_context}: models.{label}")
        for label, entry in flat_entries.items()
    }


def parse_model_entry(flat_entry: Mapping[str, Any], error_context: str) -> ModelConfig:
    """Group the keys into `ModelConfig`'s fields. The model validates its own settings later."""
    preprocessing = {
        key: value for key, value in flat_entry.items() if key in PreprocessingConfig.model_fields
    }
    fields = {
        "type": flat_entry["type"],
        "preprocessing": validate_config(PreprocessingConfig, preprocessing, error_context),
        "settings": {
            key: value for key, value in flat_entry.items() if key not in COMMON_MODEL_KEYS
        },
        "search": {} if flat_entry.get("search") is None else flat_entry["search"],
    }
    return validate_config(ModelConfig, fields, error_context)
