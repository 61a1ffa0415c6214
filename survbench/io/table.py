"""A table with numeric and text views of its cells, and source line numbers for errors."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from survbench.config.strict_yaml import dump_inline_yaml
from survbench.config.validation import format_suggestion
from survbench.errors import InputError
from survbench.records import Array

MISSING_TOKENS = frozenset(
    {"", ".", "na", "n/a", "n.a.", "nan", "<na>", "null", "#n/a", "'--"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"}
    | {"[pending]", "[not evaluable]", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "\\n"}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"}  # Stata and SAS
)
"""Compared in lower case. `None` and `unknown` are omitted because they can be real levels."""


@dataclass(frozen=True)
class TextColumn:
    """A dictionary-encoded text column: row i holds `values[codes[i]]`."""

    dictionary: Sequence[str]
    """A tuple or an Arrow array. Most numeric columns are never converted to Python strings."""
    codes: Array

    @cached_property
    def values(self) -> tuple[str, ...]:
        convert = getattr(self.dictionary, "to_pylist", None)
        return tuple(convert() if convert else self.dictionary)

    @classmethod
    def from_strings(cls, texts: Iterable[str]) -> TextColumn:
        code_by_text: dict[str, int] = {}
        codes = np.array(
            [code_by_text.setdefault(text, len(code_by_text)) for text in texts], dtype=np.int64
        )
        return cls(tuple(code_by_text), codes)

    def expand_to_rows(self, by_value: Sequence[object], dtype: type = float) -> Array:
        """Expand `by_value`, which has one entry per distinct value, to shape (rows,)."""
        return np.array(by_value, dtype=dtype)[self.codes]

    def take(self, rows: Array) -> TextColumn:
        """Return the cells at the indices `rows`, without the values that no longer occur."""
        used_codes, codes = np.unique(self.codes[rows], return_inverse=True)
        return TextColumn(tuple(self.values[code] for code in used_codes.tolist()), codes)

    def __getitem__(self, row: int) -> str:
        return str(self.dictionary[self.codes[row]])

    def tolist(self) -> list[str]:
        return self.expand_to_rows(self.values, object).tolist()


@dataclass(frozen=True)
class Table:
    source: str
    """Name of the table in messages."""
    names: tuple[str, ...]
    """Unique column names; a duplicate gets a numeric suffix."""
    numbers: Array
    """(rows, columns), float64. NaN where a cell is missing or is not a number."""
    texts: Mapping[int, TextColumn] = field(default_factory=dict)
    """Verbatim cells by column index. A wide table omits its purely numeric columns."""
    lines: Array | None = None
    """Line number of each row in the file."""
    encoding: str = ""
    """The encoding with which a text file was decoded. Empty for other formats."""
    source_rows: Array | None = None
    """Index of each row in the source, after `take`."""
    valid_values: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """By column index, the lower-case cells that are data although they resemble missing codes."""
    ambiguous_cells: Mapping[int, Array] = field(default_factory=dict)
    """By column index, a row mask of the cells such as `1.533` whose reading is not settled."""

    @classmethod
    def from_columns(cls, source: str, columns: Mapping[str, Array]) -> Table:
        """Build a table from numeric or text arrays, keyed by column name."""
        arrays = list(columns.values())
        texts = {
            j: TextColumn.from_strings(map(str, a))
            for j, a in enumerate(arrays)
            if a.dtype.kind in "OU"
        }
        numbers = [np.full(len(a), np.nan) if j in texts else a for j, a in enumerate(arrays)]
        return cls(source, tuple(columns), np.column_stack(numbers).astype(float), texts)

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, name: object) -> bool:
        return name in self.column_indices

    @cached_property
    def column_indices(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def take(self, rows: Array) -> Table:
        """Return the rows at the indices `rows`. Errors still name the original row and line."""
        return replace(
            self,
            numbers=self.numbers[rows],
            texts={j: cells.take(rows) for j, cells in self.texts.items()},
            lines=None if self.lines is None else self.lines[rows],
            source_rows=rows if self.source_rows is None else self.source_rows[rows],
            ambiguous_cells={j: mask[rows] for j, mask in self.ambiguous_cells.items()},
        )

    def require_column(self, name: str, key: str) -> None:
        """Raise `InputError` if the column `name`, set by the config key `key`, is absent."""
        if name not in self:
            raise InputError(
                f"{self.source}: no column `{name}`, which `{key}` names. "
                + format_suggestion(name, self.names)
            )

    def get_numbers(self, name: str) -> Array:
        return self.numbers[:, self.column_indices[name]]

    def get_text(self, name: str) -> TextColumn:
        if (cells := self.texts.get(self.column_indices[name])) is not None:
            return cells
        values, codes = np.unique(self.get_numbers(name), return_inverse=True)
        return TextColumn(tuple(map(format_number, values.tolist())), codes)

    def is_missing(self, name: str) -> Array:
        is_nan = np.isnan(self.get_numbers(name))
        if self.column_indices[name] not in self.texts or not is_nan.any():
            return is_nan
        cells = self.get_text(name)
        tokens = MISSING_TOKENS - self.get_valid_values(name)
        return is_nan & cells.expand_to_rows([v.lower() in tokens for v in cells.values], bool)

    def get_valid_values(self, name: str) -> frozenset[str]:
        return self.valid_values.get(self.column_indices[name], frozenset())

    def get_ids(self, name: str) -> list[str]:
        """Return the verbatim text of a column, with "" for a missing value."""
        return np.where(self.is_missing(name), "", self.get_text(name).tolist()).tolist()

    def is_non_numeric(self, name: str) -> Array:
        """Return a mask of the cells that are neither numbers nor missing."""
        is_nan = np.isnan(self.get_numbers(name))
        return is_nan & ~self.is_missing(name) if is_nan.any() else is_nan

    def make_cell_error(self, name: str, is_invalid: Array, message: str) -> InputError:
        """Build the error for the first row of the column `name` where `is_invalid` is true."""
        row, count = int(np.argmax(is_invalid)), int(np.sum(is_invalid))
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        row_number = 1 + (row if self.source_rows is None else self.source_rows[row])
        count_text = f" The column has {count:,} such rows." if count > 1 else ""
        return InputError(
            f"{self.source}, row {row_number}{line}, column `{name}`: "
            f"{self.get_text(name)[row][:60]!r} {message}{count_text}"
        )

    def make_sentinel_error(
        self, name: str, is_code: Array, codes: Sequence[str | float], evidence: str
    ) -> InputError:
        """Build the error for `codes`, which resemble missing codes but are not declared."""
        mapping = dump_inline_yaml({name: list(codes)})
        return self.make_cell_error(
            name,
            is_code,
            f"looks like a code for a missing value: {evidence}. Under `dataset:`, add "
            f"`missing: {mapping}` or, if it is a real value, `valid_values: {mapping}`.",
        )


def format_number(value: float) -> str:
    """Return the shortest round-trip text of `value`, without `.0`; "" for NaN."""
    return "" if value != value else repr(value + 0.0).removesuffix(".0")


def remove_duplicate_suffix(name: str, table: Table) -> str:
    """Return the name that the column had before `deduplicate_names`."""
    match = re.fullmatch(r"(.*) \(\d+\)", name) if name.endswith(")") else None
    return match[1] if match and match[1] in table else name


def deduplicate_names(names: Iterable[str], reserved_names: Iterable[str] = ()) -> tuple[str, ...]:
    """Make names unique: a second `TP53` becomes `TP53 (2)`, an empty first name `column 1`."""
    normalized_names = [
        unicodedata.normalize("NFC", name) or f"column {j + 1}" for j, name in enumerate(names)
    ]
    counts = dict.fromkeys(reserved_names, 1)
    unavailable_names = {*normalized_names, *counts}
    unique_names = []
    for name in normalized_names:
        counts[name] = counts.get(name, 0) + 1
        while counts[name] > 1 and f"{name} ({counts[name]})" in unavailable_names:
            counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return tuple(unique_names)
