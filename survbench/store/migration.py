"""Conversion of the sections of an earlier results format to the current one."""

from collections.abc import Callable
from typing import Any

type Sections = dict[str, Any]
"""The deserialised `experiment` record, with each other section under its own name."""


def _migrate_format_1(sections: Sections) -> None:
    """Format 2 has no `missing_jobs`, and stores `warning_records` beside each `notes`.

    Format 1 notes need no conversion: `WarningRecord` accepts a sentence. Its models had
    no `imputation` key, and used what is now `indicator`.
    """
    sections.pop("missing_jobs", None)
    for entry in sections["config"]["models"].values():
        entry.setdefault("preprocessing", {}).setdefault("imputation", "indicator")


_MIGRATIONS: dict[int, Callable[[Sections], None]] = {1: _migrate_format_1}
"""By version: the in-place conversion to the next version."""


def migrate_sections(sections: Sections, version: int) -> Sections:
    for source_version, migrate in _MIGRATIONS.items():
        if version <= source_version:
            migrate(sections)
    return sections
