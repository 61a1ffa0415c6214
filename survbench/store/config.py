"""The stored config, which opens even if this release's validators would reject it."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, get_origin

from pydantic import BaseModel, PlainSerializer, PlainValidator, TypeAdapter, ValidationError

from survbench.config.experiment import ExperimentConfig
from survbench.config.validation import find_record_types


def restore_record[R: BaseModel](record_type: type[R], stored: Any) -> R:
    """Validate `stored`. If that fails, convert each field separately and skip the checks.

    Unknown keys are dropped, and a value that its field rejects is kept as it was stored.
    """
    if isinstance(stored, record_type):
        return stored
    try:
        return record_type.model_validate(stored)
    except ValidationError:
        if not isinstance(stored, Mapping):
            raise
    names = [name for name in record_type.model_fields if name in stored]
    return record_type.model_construct(
        **{name: _restore_field(record_type, name, stored[name]) for name in names}
    )


@cache
def _build_field_adapter(record_type: type[BaseModel], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(record_type.model_fields[name].rebuild_annotation())


def _restore_field(record_type: type[BaseModel], name: str, stored: Any) -> Any:
    try:
        return _build_field_adapter(record_type, name).validate_python(stored)
    except ValidationError:
        annotation = record_type.model_fields[name].annotation
    candidates = find_record_types(annotation)
    if not (candidates and isinstance(stored, Mapping)):
        return tuple(stored) if isinstance(stored, list) else stored
    if get_origin(annotation) is dict:
        return {key: restore_record(candidates[0], item) for key, item in stored.items()}
    closest = max(candidates, key=lambda candidate: len(stored.keys() & candidate.model_fields))
    return restore_record(closest, stored)


StoredConfig = Annotated[
    ExperimentConfig,
    PlainValidator(lambda stored: restore_record(ExperimentConfig, stored)),
    PlainSerializer(lambda config: config.model_dump(mode="json", warnings=False)),
]
