"""A `models:` entry with its settings validated."""

from survbench.config.experiment import ModelConfig
from survbench.config.model_entries import COMMON_MODEL_KEYS
from survbench.config.validation import format_suggestion, validate_config
from survbench.errors import InputError
from survbench.models.protocol import Model
from survbench.models.registry import get_model_types, is_model_type, load_model_class


class ResolvedEntry(ModelConfig):
    """An entry whose `settings` include every default, with the model that they configure."""

    model: Model


def resolve_entry(entry: ModelConfig, error_context: str = "models") -> ResolvedEntry:
    """Validate the entry's type and settings. An entry that is already resolved is returned."""
    if isinstance(entry, ResolvedEntry):
        return entry
    if not is_model_type(entry.type):
        raise InputError(
            f"{error_context}: `{entry.type}` is not a model type. "
            f"{format_suggestion(entry.type, get_model_types(), max_listed=30)} "
            "A custom label needs a `type:` key."
        )
    model_class = load_model_class(entry.type)
    model = validate_config(model_class, entry.settings, error_context, COMMON_MODEL_KEYS)
    return ResolvedEntry.model_construct(
        type=entry.type,
        preprocessing=model.adapt_preprocessing(entry.preprocessing),
        settings=model.model_dump(mode="json"),
        search=entry.search,
        model=model,
    )
