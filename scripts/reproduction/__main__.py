"""Run the papers' experiments, and write their tables and figures.

Exits with code 1 if a fit failed. An unavailable cohort is reported, but is not a failure.
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from scripts.reproduction.experiment_report import write_report
from scripts.reproduction.page import EXPERIMENTS, get_report_path, render_page
from scripts.reproduction.workspace import Workspace
from survbench.datasets.download import CohortUnavailableError
from survbench.report.formats.markdown import escape_markdown


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m scripts.reproduction", description=__doc__)
    parser.add_argument("experiments", nargs="*", help=f"default: {' '.join(EXPERIMENTS)}")
    parser.add_argument("--quick", action="store_true", help="a smoke run that downloads nothing")
    parser.add_argument("--out", type=Path, help="default: results/paper or results/paper-quick")
    parser.add_argument("--workers", type=int, help="process count; default: one per core")
    parser.add_argument("--page", type=Path, help="also write the Markdown page to this path")
    options = parser.parse_args(arguments)
    if unknown_names := [name for name in options.experiments if name not in EXPERIMENTS]:
        parser.error(
            f"unknown experiment `{unknown_names[0]}`. Choose from: {' '.join(EXPERIMENTS)}."
        )
    if options.quick and options.page:
        parser.error("--page requires full results and cannot be combined with --quick.")
    output_directory = options.out or Path("results", "paper-quick" if options.quick else "paper")
    get_report_path(output_directory, "any").parent.mkdir(parents=True, exist_ok=True)
    missing_names, failed_names = [], []
    for name in options.experiments or EXPERIMENTS:
        print(f"{EXPERIMENTS[name].title} ...", file=sys.stderr, flush=True)
        workspace = Workspace(output_directory, options.quick, options.workers)
        try:
            markdown = write_report(
                EXPERIMENTS[name].build_report(workspace), name, output_directory
            )
        except CohortUnavailableError as error:
            missing_names.append(name)
            markdown = f"**Missing:** {escape_markdown(str(error))}"
        if failures := workspace.list_failures():
            failed_names.append(name)
            markdown += f"\n\n**Failed fits:** {escape_markdown(' '.join(failures))}"
        get_report_path(output_directory, name).write_text(markdown, encoding="utf-8")
        print(f"## {EXPERIMENTS[name].title}\n\n{markdown}\n", flush=True)
        (output_directory / "README.md").write_text(
            render_page(output_directory, options.quick), encoding="utf-8"
        )
    if options.page:
        options.page.write_text(render_page(output_directory, options.quick), encoding="utf-8")
    for message, names in (
        ("Missing data, so not run", missing_names),
        ("Fits failed in", failed_names),
    ):
        if names:
            print(f"{message}: {', '.join(names)}.")
    print(f"Wrote {output_directory / 'README.md'}.", file=sys.stderr)
    return 1 if failed_names else 0


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    sys.exit(main())
