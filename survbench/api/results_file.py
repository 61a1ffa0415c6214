"""Access to the tables, reports and predictions of a results file."""

# Without this, `inspect.signature` evaluates names imported only under TYPE_CHECKING.
from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survbench.errors import InputError
from survbench.store.overwrite import OutputKind, OverwritePolicy

if TYPE_CHECKING:
    import pandas as pd

    from survbench.prediction.predictor import Expression, Predictor
    from survbench.store.results import Results

type Patients = str | Path | pd.DataFrame

RESULTS_DIRECTORY = Path("results")
_FORMAT_BY_SUFFIX = {".md": "markdown", ".tex": "latex"} | {
    f".{name}": name for name in ("csv", "json", "html")
}


class ResultsFile:
    """A loaded results file. Each of `tables` is also an attribute, such as `metrics`."""

    def __init__(self, path: Path, results: Results) -> None:
        self.path = path.absolute()
        self.results = results
        self._predictors: dict[str | None, Predictor] = {}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        from survbench.evaluation.stored import ensure_evaluation
        from survbench.report.tables import build_dataframes

        return build_dataframes(ensure_evaluation(self.results))

    @property
    def models(self) -> list[str]:
        return list(self.results.config.models)

    def report(self, format: str = "text") -> str:
        """Render the report. `format` is text, markdown, csv, latex, json or html."""
        return report([self], format)

    def save_figures(
        self, folder: str | Path, format: str = "png", force: bool = False
    ) -> list[Path]:
        """Write each figure of the HTML report as a png, svg or pdf file.

        A file that is not a survbench figure is replaced only with `force`.
        """
        from survbench.report.figures import save_figures

        return save_figures(self.results, Path(folder), format, force)

    def list_input_files(self) -> list[Path]:
        """Return this file and the data files that its experiment read."""
        from survbench.config.experiment import list_input_files

        return [self.path, *list_input_files(self.results.config)]

    def predict(
        self,
        patients: Patients,
        model: str | None = None,
        times: Sequence[float] | None = None,
        expression: Expression | None = None,
        samples: str | Path | None = None,
        align: bool = False,
        explain: bool = False,
    ) -> pd.DataFrame:
        """Predict each row of `patients`, a file or a DataFrame, with the model's final fit.

        A median that is not reached is infinity. `expression` and `samples` are these patients'
        expression matrix and sample table, for a model fitted on a separate matrix. `align` maps
        their genes to the training scale, and `explain` adds Shapley values of `risk`.
        """
        import pandas as pd

        predictor = self.get_predictor(model)
        new_patients = predictor.read_patients(patients, expression, samples)
        columns = predictor.predict(new_patients, times, "always" if align else "never", explain)
        table = pd.DataFrame(columns)
        if isinstance(patients, pd.DataFrame) and len(patients) == len(table):
            table.index = patients.index
        return table

    def validate(
        self,
        patients: Patients,
        model: str | None = None,
        times: Sequence[float] | None = None,
        expression: Expression | None = None,
        samples: str | Path | None = None,
        align: bool = False,
    ) -> pd.DataFrame:
        """Compute the final fit's metrics on external `patients` with known outcomes."""
        import pandas as pd

        from survbench.api.predictions import is_aligned

        predictor = self.get_predictor(model)
        source_name = "patients" if isinstance(patients, pd.DataFrame) else str(patients)
        new_patients = predictor.read_patients(patients, expression, samples)
        evaluation = predictor.validate(
            new_patients, times, source_name, "always" if align else "if needed"
        )
        for note in evaluation.notes:
            logging.getLogger(__name__).warning("%s", note.format_message())
        columns = ["model", "metric", "time", "estimate", "low", "high", "reason"]
        table = pd.DataFrame(
            map(dict, (*evaluation.metrics, *evaluation.horizons)), columns=columns
        )
        return table.assign(after_alignment=True) if is_aligned(evaluation) else table

    def held_out(self, model: str | None = None) -> pd.DataFrame:
        """Return a model's predictions for each split's test rows, with any recommended arm."""
        import pandas as pd

        from survbench.prediction.held_out import build_held_out_columns
        from survbench.prediction.predictor import resolve_model_label

        label = resolve_model_label(self.results, model, self.path)
        return pd.DataFrame(build_held_out_columns(self.results, label))

    def get_predictor(self, model: str | None) -> Predictor:
        """Load the final fit of `model`, unless an unfinished run has superseded it."""
        from survbench.prediction.predictor import Predictor
        from survbench.store.partial import check_final_fits_current

        if model not in self._predictors:
            check_final_fits_current(self.path)
            self._predictors[model] = Predictor(self.path, model)
        return self._predictors[model]

    def __getattr__(self, name: str) -> Any:
        # An AttributeError inside `tables` would otherwise recurse infinitely.
        if name.startswith("_") or name in ("tables", "results") or name not in self.tables:
            raise AttributeError(f"ResultsFile has no attribute or table {name!r}; see `tables`")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def _repr_html_(self) -> str:
        from survbench.report.notebook import render_notebook_html

        return render_notebook_html(self.results)

    def __repr__(self) -> str:
        return f"<survbench results {self.path}: {', '.join(self.models)}>"


def load(path: str | Path) -> ResultsFile:
    """Open a results file. If its run is in progress, return the jobs finished so far."""
    from survbench.store.partial import read_latest_results

    return ResultsFile(Path(path), read_latest_results(Path(path), pipelines=()))


def load_files(paths: Sequence[Path]) -> list[ResultsFile]:
    """Load `paths`, or every results file in `results/` if `paths` is empty."""
    from survbench.store.partial import list_results_files

    if not (paths := paths or list_results_files(RESULTS_DIRECTORY)):
        raise InputError(
            f"{RESULTS_DIRECTORY}/ contains no results file. "
            "Pass a path, or create one with `survbench run CONFIG`."
        )
    return [load(path) for path in paths]


def report(files: Sequence[ResultsFile], format: str = "text") -> str:
    """Render one report for `files`, with a column for each data set."""
    from survbench.report.render import FORMATS, render_report

    if format not in FORMATS:
        raise InputError(f"unknown report format `{format}`. Use one of {', '.join(FORMATS)}.")
    return render_report([file.results for file in files], format)


def write_report(
    files: Sequence[ResultsFile], path: Path, format: str | None = None, force: bool = False
) -> None:
    """Write the report of `files` to `path`. By default the suffix of `path` sets the format."""
    from survbench.report.render import REPORT_OUTPUT

    text = report(files, format or _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "text"))
    inputs = [input_path for file in files for input_path in file.list_input_files()]
    write_text_output(path, text, REPORT_OUTPUT, OverwritePolicy(inputs, force))


def write_text_output(path: Path, text: str, kind: OutputKind, policy: OverwritePolicy) -> None:
    if path.suffix == ".h5" and not policy.force:
        raise InputError(f"--out {path}: `.h5` is for results files. Choose another suffix.")
    policy.write_file(path, text.encode(), kind)
