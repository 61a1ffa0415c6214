"""The text output of the `predict` command."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from survbench.api.results_file import ResultsFile, write_text_output
from survbench.ingest.new_patients import NewPatients
from survbench.prediction.row_checks import AlignMode
from survbench.records import Array
from survbench.report.formats.csv import format_csv
from survbench.store.evaluation import Evaluation
from survbench.store.overwrite import OutputKind, OverwritePolicy

NOT_REACHED = "not reached"
PREDICTIONS_OUTPUT = OutputKind(
    "a table of survbench predictions",
    rb'\A(?:(?:[^,\n]*|"[^\n]*"),)?risk,'
    rb'(?:"?(?:risk_|median_time|survival_|incidence_|recommended|shapley_).*,)?flags\n',
)


class PredictionCommand:
    """Reads the new patients once, for both prediction and validation.

    `matrices` maps each expression block's name to its file; a single unnamed one has the name "".
    """

    def __init__(
        self,
        file: ResultsFile,
        model: str | None,
        patients: Path,
        matrices: dict[str, Path],
        samples: Path | None,
    ) -> None:
        self._predictor, self._source_name = file.get_predictor(model), str(patients)
        expression = matrices.get("", matrices or None)
        self._patients = self._predictor.read_patients(patients, expression, samples)
        self._inputs = [
            *file.list_input_files(),
            patients,
            *matrices.values(),
            *filter(None, [samples]),
        ]
        self.has_outcomes = self._patients.cohort is not None

    def format_predictions(
        self, times: Sequence[float] | None, align: bool, is_scored: bool, explain: bool
    ) -> str:
        mode = _select_align_mode(align, is_scored)
        return format_predictions(self._predictor.predict(self._patients, times, mode, explain))

    def format_validation(self, times: Sequence[float] | None, align: bool) -> str:
        mode = _select_align_mode(align, is_scored=True)
        evaluation = self._predictor.validate(self._patients, times, self._source_name, mode)
        return format_validation(evaluation, self._patients, self._source_name)

    def write_predictions(self, path: Path, text: str, force: bool) -> None:
        write_text_output(path, text, PREDICTIONS_OUTPUT, OverwritePolicy(self._inputs, force))


def _select_align_mode(align: bool, is_scored: bool) -> AlignMode:
    return "always" if align else "if needed" if is_scored else "never"


def format_predictions(columns: dict[str, Array]) -> str:
    """Format the columns of `Predictor.predict` as CSV."""
    columns = dict(columns)
    for name, values in columns.items():
        if name.startswith("median_time") and values.dtype.kind == "f":
            columns[name] = np.where(np.isinf(values), NOT_REACHED, values.astype(object))
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return format_csv(list(columns), rows)


def format_validation(evaluation: Evaluation, patients: NewPatients, source_name: str) -> str:
    from survbench.report.formats.text import format_section
    from survbench.report.sections.calibration import format_calibration_alerts
    from survbench.report.sections.scores import build_score_sections

    sections = (
        format_section(section._replace(max_terminal_rows=None))
        for section in build_score_sections(evaluation)
    )
    cohort = patients.cohort
    assert cohort is not None
    title = (
        f"External validation on {source_name}: {len(cohort):,} of {len(patients.x):,} "
        f"rows have an outcome, with {cohort.event.sum():,} events."
    )
    if is_aligned(evaluation):
        title += " Calibration is after alignment."
    notes = (f"Warning: {note.format_message()}" for note in evaluation.notes)
    return "\n\n".join((title, *format_calibration_alerts(evaluation), *notes, *sections)) + "\n"


def is_aligned(evaluation: Evaluation) -> bool:
    """Return whether an external cohort's genes were aligned before it was scored."""
    return any(note.code == "aligned_cohort" for note in evaluation.notes)
