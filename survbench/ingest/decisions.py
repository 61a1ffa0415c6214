"""The error of an input that needs one more `dataset:` key, in a form that `init` can act on."""

import re
from collections.abc import Sequence
from typing import Any

from survbench.config.strict_yaml import dump_inline_yaml
from survbench.errors import InputError

type DatasetKeys = dict[str, Any]


class MissingKeyError(InputError):
    """An input that can be read once one of `options` is added under `dataset:`.

    `reason` is a short comment for the proposed config. If `is_settled`, the file itself determines
    that the first option is right, and `init` writes it. Otherwise the user has to choose.
    """

    def __init__(
        self,
        message: str,
        options: Sequence[DatasetKeys] = (),
        reason: str = "",
        is_settled: bool = False,
    ) -> None:
        super().__init__(message)
        self.options, self.reason, self.is_settled = options, reason, is_settled


def format_keys(keys: DatasetKeys) -> str:
    """Format `keys` for a message, as in `a: [1]` and `b: 2`."""
    return " and ".join(f"`{key}: {format_value(value)}`" for key, value in keys.items())


def format_value(value: Any) -> str:
    """Format a key's value as inline YAML, in order, and with cells such as "1" as numbers."""
    if isinstance(value, dict):
        items = (f"{dump_inline_yaml(key)}: {format_value(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_value, value))}]"
    is_integer = isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,14}", value)
    return str(value) if is_integer else dump_inline_yaml(value)
