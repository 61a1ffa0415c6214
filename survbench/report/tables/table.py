"""A tidy table: named columns, and rows of unrounded values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from survbench.records import Record

type Row = dict[str, Any]


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[Row]


def build_table(columns: tuple[str, ...], rows: Iterable[Row]) -> Table:
    """Keep the `columns` of each row, in that order."""
    return Table(columns, [{column: row[column] for column in columns} for row in rows])


def tabulate_records(record_type: type[Record], records: Iterable[Record], *excluded: str) -> Table:
    return build_table(get_field_names(record_type, *excluded), map(dict, records))


def get_field_names(record_type: type[Record], *excluded: str) -> tuple[str, ...]:
    return tuple(name for name in record_type.model_fields if name not in excluded)
