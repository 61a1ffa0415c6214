"""The command-line interface. Each command parses arguments, calls the API and prints."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import survbench
from survbench import api
from survbench.errors import InputError, StorageError, build_write_error

EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing rich would double the time that --help takes.
    context_settings={"help_option_names": ["-h", "--help"]},
)

Config = Annotated[
    str, Argument(metavar="CONFIG", help="A YAML file, or a shipped config such as `metabric`.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Processes; by default one per core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="The address of a Dask scheduler.")]
Format = Literal["text", "markdown", "csv", "latex", "json", "html"]
Force = Annotated[
    bool,
    Option("--force", help="Replace an output file that survbench did not write, or an input."),
]


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"survbench {survbench.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Survival experiments from one YAML file.

    Start with `survbench run metabric`, or with `survbench init` on your own table.
    """


@app.command()
def run(
    config: Config,
    out: Annotated[
        Path | None, Option(metavar="FILE.h5", help="By default results/<name>.h5.")
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    force: Force = False,
) -> None:
    """Fit and score every model, and print the report.

    Run it again to resume, or after adding a model: only the missing jobs are fitted.
    """
    with _handle_interrupt():
        _print_results(api.run(config, out, workers, cluster, force, progress=True))


@app.command()
def tune(
    config: Config,
    out: Annotated[
        Path | None, Option(metavar="FILE.h5", help="By default results/<name>-tuned.h5.")
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    trials: Annotated[int | None, Option(metavar="N", help="Trials per model and split.")] = None,
    force: Force = False,
) -> None:
    """Tune each model's settings within each split, and score the tuned models."""
    with _handle_interrupt():
        file = api.tune(config, out, workers, cluster, trials, force, progress=True)
        _print_results(
            file, f" A config with the best settings is in {api.get_best_config_path(file.path)}."
        )


@app.command()
def report(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE.h5]...", help="By default results/*.h5.")
    ] = None,
    format: Annotated[
        Format | None, Option(help="By default inferred from the suffix of --out, else text.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="PATH", help="By default stdout.")] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIRECTORY", help="Also save each figure in this directory.")
    ] = None,
    figure_format: Annotated[
        Literal["png", "svg", "pdf"], Option(help="The file format for --figures.")
    ] = "png",
    force: Force = False,
) -> None:
    """Rebuild the tables and figures from results files."""
    results_files = api.load_files(files or ())
    if out:
        api.write_report(results_files, out, format, force)
        _print_status(f"Wrote {out}.")
    else:
        _print_output(api.report(results_files, format or "text"))
    for file in results_files if figures else ():
        directory = Path(figures or "", file.path.stem if len(results_files) > 1 else "")
        figure_paths = file.save_figures(directory, figure_format, force)
        _print_status(f"Wrote {len(figure_paths)} figures to {directory}.")


@app.command()
def predict(
    file: Annotated[Path, Argument(metavar="FILE.h5", help="A results file.")],
    patients: Annotated[Path, Argument(metavar="PATIENTS.csv", help="A table of new patients.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="A model's label, if the file has several.")
    ] = None,
    times: Annotated[
        str | None, Option(metavar="12,60", help="Prediction times, in the data's time unit.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="By default stdout.")] = None,
    expression: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="These patients' expression matrix; NAME=FILE for each block."),
    ] = None,
    samples: Annotated[
        Path | None, Option(metavar="FILE", help="A table that maps samples to patients.")
    ] = None,
    score: Annotated[
        bool, Option("--score", help="Print an external validation on the patients' outcomes.")
    ] = False,
    align: Annotated[
        bool, Option("--align", help="Map the genes to the training scale, using all patients.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", help="Add each column's Shapley value of the risk.")
    ] = False,
    force: Force = False,
) -> None:
    """Predict risk, median time and survival for new patients."""
    from survbench.api.predictions import PredictionCommand

    horizons = None if times is None else _parse_times(times)
    command = PredictionCommand(
        api.load(file), model, patients, _parse_expression(expression or []), samples
    )
    # Scoring comes first, so that a rejected cohort leaves no output file.
    validation_text = command.format_validation(horizons, align) if score else ""
    if out or not score:
        text = command.format_predictions(horizons, align, score, explain)
        if out:
            command.write_predictions(out, text, force)
            _print_status(f"Wrote {out}.")
        else:
            _print_output(text)
    _print_output(validation_text)
    if command.has_outcomes and not score:
        _print_status(f"{patients} has outcomes. Add --score for an external validation.")


@app.command()
def init(
    data: Annotated[Path, Argument(metavar="DATA.csv", help="A table of patients.")],
    force: Annotated[
        bool, Option("--force", help="Replace an existing config, even if edited.")
    ] = False,
) -> None:
    """Write a commented config next to a table, and print it."""
    path, decisions = api.init(data, force)
    _print_output(path.read_text(encoding="utf-8"))
    for decision in decisions:
        _print_status(f"The config needs a decision before it can run. {decision}")
    _print_status(
        f"Wrote {path}. {'Edit' if decisions else 'Review'} it, then run: survbench check {path}"
    )


@app.command()
def check(config: Config) -> None:
    """Check a config and its data, and describe the cohort."""
    _print_output(api.check(config))


def _parse_expression(values: list[str]) -> dict[str, Path]:
    """Map each block's name to its file. A single unnamed matrix has the name ""."""
    if len(values) == 1 and ("=" not in values[0] or Path(values[0]).exists()):
        return {"": Path(values[0])}
    blocks = [value.partition("=") for value in values]
    if not all(name and path for name, _, path in blocks):
        raise InputError("--expression: give one FILE, or NAME=FILE for each block.")
    return {name: Path(path) for name, _, path in blocks}


def _parse_times(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--times {text}: give numbers separated by commas, as 12,60.") from None


def _print_status(message: str) -> None:
    print(message, file=sys.stderr)


def _print_output(text: str) -> None:
    try:
        sys.stdout.buffer.write(text.encode())  # Always UTF-8, regardless of the locale.
        sys.stdout.flush()
    except BrokenPipeError:  # For example under `| head`. Typer exits silently.
        raise
    except OSError as error:
        raise build_write_error("stdout", error) from error


def _print_results(file: api.ResultsFile, extra_message: str = "") -> None:
    """Print the report and the results path. Exit with EXIT_FAILURE if any fit failed."""
    _print_output(file.report())
    _print_status(f"The results are in {file.path}.{extra_message}")
    if any(job.failure for job in file.results.jobs):
        raise typer.Exit(EXIT_FAILURE)


@contextmanager
def _handle_interrupt() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _print_status("Interrupted. Finished jobs are saved, and the same command resumes.")
        raise typer.Exit(EXIT_INTERRUPTED) from None


def main() -> None:
    # Importing the numerical libraries allocates millions of long-lived objects.
    gc.set_threshold(100_000)
    try:
        app(prog_name="survbench")
    except (InputError, StorageError) as error:
        _print_status(f"Error: {error}")
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILURE)
    finally:
        gc.freeze()  # Skip the garbage collection at exit, which would traverse them all again.
