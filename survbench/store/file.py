"""Reading and writing a results file. docs/results-format.md gives the layout."""

from collections.abc import Collection
from pathlib import Path

from survbench.store.atomic import replace_file
from survbench.store.migration import migrate_sections
from survbench.store.results import Results
from survbench.store.sections import build_file_image, open_sections

_FORMAT_NAME = "survbench results"

_SECTION_FIELDS = {
    **dict.fromkeys(("outcomes", "splits", "split_fits", "final_fits", "gene_fits"), 1),
    "evaluation": 1,
    "association_fits": 2,
}
"""Each field that has a group of its own, and the first format version that has it."""


def write_results(path: Path | str, results: Results) -> None:
    """Write `results` to `path` atomically."""
    fields = results.model_dump()
    sections = {name: fields.pop(name) for name in _SECTION_FIELDS}
    for index, fit in enumerate(sections["final_fits"]):
        sections[f"pipelines/{index}"] = fit.pop("pipeline")
    replace_file(Path(path), build_file_image(_FORMAT_NAME, {"experiment": fields, **sections}))


def read_results(path: Path | str, pipelines: Collection[str] | None = None) -> Results:
    """Read and verify a file.

    `pipelines` lists the model labels whose `FinalFit.pipeline` is read; None reads all. Pipelines
    dominate the file size and only `predict` needs them.
    """
    with open_sections(Path(path), _FORMAT_NAME) as reader:
        fields = reader.read_section("experiment") | {
            name: reader.read_section(name)
            for name, version in _SECTION_FIELDS.items()
            if version <= reader.format_version
        }
        for index, fit in enumerate(fields["final_fits"]):
            if pipelines is None or fit["model"] in pipelines:
                fit["pipeline"] = reader.read_section(f"pipelines/{index}")
        return Results.model_validate(migrate_sections(fields, reader.format_version))
