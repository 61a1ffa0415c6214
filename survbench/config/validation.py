"""Validation of mappings into records, with each failure reported as one `InputError`."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from survbench.errors import InputError
from survbench.formatting import format_truncated_list

_MESSAGES_BY_ERROR_TYPE = {
    "tuple_type": "should be a list, such as [a, b]",
    "list_type": "should be a list, such as [a, b]",
    "dict_type": "should be a mapping of keys to values",
    "model_type": "should be a mapping of keys to values",
    "model_attributes_type": "should be a mapping of keys to values",
    "path_type": "should be a file path",
}


def format_suggestion(name: str, choices: Iterable[str], max_listed: int = 12) -> str:
    """Return a sentence that suggests the closest match to `name`, or else lists `choices`."""
    choices = list(choices)
    by_casefold = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(name.casefold(), by_casefold, n=1):
        return f"Did you mean `{by_casefold[matches[0]]}`?"
    return (
        f"Choose from: {format_truncated_list(choices, max_listed)}." if choices else "Remove it."
    )


def validate_config[R: BaseModel](
    record_type: type[R], mapping: Any, error_context: str, sibling_keys: Iterable[str] = ()
) -> R:
    """Validate `mapping` as a `record_type`, or raise `InputError` prefixed by `error_context`.

    `sibling_keys` are valid at the same level as the record's fields, so they are also suggested
    for a misspelt key.
    """
    try:
        result = record_type.model_validate(mapping)
    except ValidationError as failure:
        # A misspelt key also shows as a missing one, and a union fails once for each member.
        error = max(failure.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"])))
        raise InputError(
            f"{error_context}: {_format_error(error, record_type, mapping, sibling_keys)}"
        ) from None
    _check_numbers(mapping, result, error_context, ())
    return result


def _format_error(
    error: ErrorDetails, record_type: type[BaseModel], mapping: Any, sibling_keys: Iterable[str]
) -> str:
    error_type, last_key = error["type"], error["loc"][-1:]
    path = _get_key_path(error["loc"], mapping)
    if error_type == "extra_forbidden":
        keys = _list_keys_at(record_type, error["loc"][:-1])
        keys += sibling_keys if len(path) < 2 else ()
        hint = format_suggestion(str(last_key[0]), keys, max_listed=40)
        return f"unknown key `{'.'.join(path)}`. {hint}"
    if error_type == "missing":
        return f"the key `{'.'.join([*path, str(last_key[0])])}` is missing. Add it."
    key = f"`{'.'.join(path)}`" if path else "this"
    if error_type == "value_error":
        return f"{key}: " * bool(path) + str(error["ctx"]["error"])
    if error_type == "union_tag_invalid":
        tag, tags = error["ctx"]["tag"], error["ctx"]["expected_tags"].replace("'", "")
        return f"{key} has no kind `{tag}`. {format_suggestion(tag, tags.split(', '))}"
    expected = _MESSAGES_BY_ERROR_TYPE.get(
        error_type, error["msg"].removeprefix("Input ").split(", unable")[0]
    )
    actual = "empty" if error["input"] is None else reprlib.repr(error["input"])
    separator = " " if expected.startswith("should") else ": "
    return f"{key}{separator}{expected}, but is {actual}."


def _get_key_path(location: tuple[int | str, ...], value: Any) -> list[str]:
    """Return the keys in `location` that the user wrote, omitting pydantic's union tags."""
    path = []
    for part in location:
        if isinstance(value, Mapping) and part in value and value.get("kind") != part:
            path.append(str(part))
            value = value[part]
    return path


def _list_keys_at(record_type: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    records = [record_type]
    for part in location:
        fields = [
            record.model_fields[str(part)] for record in records if part in record.model_fields
        ]
        if tagged := [
            record for record in records if len(records) > 1 and part in _get_union_tags(record)
        ]:
            records = tagged
        elif fields:
            records = find_record_types(fields[0].annotation)
    return list(dict.fromkeys(key for record in records for key in record.model_fields))


def _get_union_tags(record_type: type[BaseModel]) -> tuple[Any, ...]:
    kind = record_type.model_fields.get("kind")
    return (record_type.__name__, kind and kind.default)


def find_record_types(annotation: Any) -> list[type[BaseModel]]:
    if arguments := get_args(annotation):
        return [record for argument in arguments for record in find_record_types(argument)]
    is_record = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return [annotation] if is_record else []


def _check_numbers(
    raw_value: Any, parsed_value: Any, error_context: str, path: tuple[str, ...]
) -> None:
    """Reject values that pydantic accepts as numbers: booleans, NaN and infinity."""
    if isinstance(raw_value, Mapping) and isinstance(parsed_value, BaseModel | Mapping):
        for key, value in dict(parsed_value).items():
            _check_numbers(raw_value.get(key), value, error_context, (*path, key))
    elif isinstance(raw_value, list | tuple) and isinstance(parsed_value, list | tuple):
        for item, value in zip(raw_value, parsed_value, strict=False):
            _check_numbers(item, value, error_context, path)
    elif _is_invalid_number(raw_value, parsed_value):
        raise InputError(
            f"{error_context}: `{'.'.join(path)}` should be a number, but is {raw_value}."
        )


def _is_invalid_number(raw_value: Any, parsed_value: Any) -> bool:
    if isinstance(raw_value, bool):
        return type(parsed_value) in (int, float)
    is_float = raw_value is not None and isinstance(parsed_value, float)
    return is_float and not math.isfinite(parsed_value)
