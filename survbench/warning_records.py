"""Warnings as data: producers give a code and its values, and the report formats them."""

from string import Formatter
from typing import Any

from pydantic import computed_field, field_serializer, model_validator

from survbench.formatting import format_truncated_list
from survbench.records import Record

type WarningValue = int | float | str | tuple[str, ...]


class WarningRecord(Record):
    """One warning. It stores its template, so a later release can format a code it has dropped.

    Text is accepted wherever a record field expects a warning, and gets the code `text`.
    """

    code: str
    """A stable identifier, such as `constant_columns`. Code compares this, never the text."""
    template: str
    """A `str.format` template over `values`. Users' text belongs in `values`, not here."""
    values: dict[str, WarningValue] = {}
    """A tuple is formatted as a list of its first few items."""

    @model_validator(mode="before")
    @classmethod
    def _wrap_text(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"code": "text", "template": "{text}", "values": {"text": data}}
        return data

    @property
    def group_key(self) -> tuple[WarningValue, ...]:
        """Equal for warnings that differ only in measured (float) values."""
        labels = (value for value in self.values.values() if not isinstance(value, float))
        return self.code, *labels

    def format_message(self) -> str:
        """Fill in the template. Fields are plain names, so a stored one evaluates no attribute."""
        parts = []
        for literal, name, specification, _ in Formatter().parse(self.template):
            value = "" if name is None else self.values[name]
            value = format_truncated_list(value) if isinstance(value, tuple) else value
            parts += [literal, format(value, specification or "")]
        return "".join(parts)


class RecordWithNotes(Record):
    """A stored record whose `notes` are dumped as sentences, with `warning_records` beside them."""

    notes: tuple[WarningRecord, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warning_records(self) -> tuple[WarningRecord, ...]:
        return self.notes

    @field_serializer("notes")
    def _format_notes(self, notes: tuple[WarningRecord, ...]) -> tuple[str, ...]:
        return tuple(note.format_message() for note in notes)

    @model_validator(mode="before")
    @classmethod
    def _restore_notes(cls, data: Any) -> Any:
        if isinstance(data, dict) and "warning_records" in data:
            data = dict(data)
            data["notes"] = data.pop("warning_records")
        return data


def create_warning(code: str, template: str, **values: WarningValue) -> WarningRecord:
    return WarningRecord(code=code, template=template, values=values)
