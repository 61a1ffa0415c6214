"""The source of a table in a config: a file path or, from Python, a DataFrame."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import GetPydanticSchema, PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

DATAFRAME_MARKER = "<DataFrame>"
"""The text that replaces a DataFrame in a stored config."""


@dataclass(frozen=True)
class DataFrameSource:
    frame: Any = field(default=None, compare=False, repr=False)
    """None in a config that was read from a file."""

    def __str__(self) -> str:
        return DATAFRAME_MARKER


def _validate_source(value: Any, validate_path: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, DataFrameSource):
        return value
    if hasattr(value, "iloc"):
        return DataFrameSource(value)
    path = validate_path(value)
    return DataFrameSource() if str(path) == DATAFRAME_MARKER else path


TableSource = Annotated[
    Path | DataFrameSource,
    GetPydanticSchema(lambda _, handler: handler(Path)),
    WrapValidator(_validate_source),
    PlainSerializer(str, return_type=str),
]
