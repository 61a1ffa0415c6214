"""Format-independent report model. All text is plain and unescaped."""

from typing import NamedTuple


class Section(NamedTuple):
    """A table with its title, introductory sentences (`lead`) and footnotes (`notes`)."""

    name: str
    """Table type, such as `genes`."""
    title: str
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    lead: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    model: str | None = None
    """Model label, if the table describes a single model."""
    text_columns: tuple[int, ...] = (0,)
    max_terminal_rows: int | None = None
    """Row limit in the text format. 0 omits the table; None shows every row."""
    summary: str = ""
    """The finding in one sentence, which the text format shows if the table does not fit."""
    detail_columns: tuple[str, ...] = ()
    """The headers of the columns that the text format omits."""

    @property
    def numeric(self) -> tuple[bool, ...]:
        return tuple(column not in self.text_columns for column in range(len(self.header)))

    def without_empty_columns(self) -> Section:
        columns = range(len(self.header))
        return self._take_columns([k for k in columns if any(row[k] for row in self.rows)])

    def without_detail_columns(self) -> Section:
        columns = enumerate(self.header)
        return self._take_columns([k for k, title in columns if title not in self.detail_columns])

    def _take_columns(self, kept_columns: list[int]) -> Section:
        return self._replace(
            header=tuple(self.header[column] for column in kept_columns),
            rows=tuple(tuple(row[column] for column in kept_columns) for row in self.rows),
            text_columns=tuple(
                index for index, column in enumerate(kept_columns) if column in self.text_columns
            ),
        )


class Page(NamedTuple):
    title: str
    summary: str
    """One sentence that describes the cohort and the splits."""
    headline: tuple[str, ...]
    sections: tuple[Section, ...]
    warnings: tuple[str, ...] = ()


def replace_control_characters(text: str) -> str:
    """Replace non-printable characters with spaces, so they cannot affect a terminal or table."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)
