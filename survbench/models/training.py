"""Fitting of a pipeline: the preprocessing and the model, once per cause."""

from dataclasses import replace
from zlib import crc32

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import EVENT
from survbench.errors import FitError
from survbench.models.competing_risks import MAX_EXACT_STEPS, MIN_CAUSE_EVENTS, IncidenceGrid
from survbench.models.entry import ResolvedEntry
from survbench.models.kaplan_meier import KaplanMeier
from survbench.models.model_fit import ModelFit
from survbench.models.pipeline import Pipeline
from survbench.preprocessing.features import fit_preprocessor
from survbench.preprocessing.unsupervised import UnsupervisedState, fit_unsupervised_state
from survbench.stats.subsampling import select_evenly
from survbench.warning_records import WarningRecord, create_warning


def fit_pipeline(
    entry: ResolvedEntry,
    cohort: Cohort,
    seed: int,
    unsupervised_state: UnsupervisedState | None = None,
    start_time: float = 0.0,
) -> Pipeline:
    """Fit the preprocessing and the model, using only the raw rows of `cohort`."""
    cohort, outcome = replace(cohort, start_time=start_time), cohort.outcome
    state = fit_unsupervised_state(entry.preprocessing, cohort, unsupervised_state)
    is_cause_specific = (
        outcome.cause_count > 1 and not entry.model.get_capabilities().competing_risks
    )
    fit = _fit_model(entry, cohort, seed, state, EVENT if is_cause_specific else None)
    grid, competing_fits = None, []
    # A risk score without a curve cannot be combined, so it remains cause-specific.
    if is_cause_specific and fit.predict_point(cohort.x[:1], np.ones(1)).survival is not None:
        competing_fits = [
            _fit_competing_cause(entry, cohort, seed, state, cause)
            for cause in range(EVENT + 1, EVENT + outcome.cause_count)
        ]
        grid = IncidenceGrid.from_outcome(
            outcome, start_time, is_continuous=fit.fitted.curve_type == "continuous"
        )
    return Pipeline(
        **dict(fit),
        columns=cohort.columns,
        steps=select_evenly(np.unique(outcome.time[outcome.event]), MAX_EXACT_STEPS),
        follow_up=float(outcome.time.max()),
        start_time=start_time,
        competing_causes=outcome.competing_causes,
        incidence_grid=grid,
        competing_fits=tuple(competing_fits),
    )


def collect_notes(pipeline: Pipeline) -> tuple[WarningRecord, ...]:
    """Return the warnings of all fits. Those that only a competing cause has are labelled."""
    notes = [*pipeline.features.notes, *pipeline.features.alignment_notes, *pipeline.fitted.notes]
    for cause, fit in zip(pipeline.competing_causes, pipeline.competing_fits, strict=False):
        notes += [_label_note(note, cause) for note in fit.fitted.notes if note not in notes]
    return tuple(notes)


def _label_note(note: WarningRecord, cause: str) -> WarningRecord:
    template = "Competing cause {cause}: " + note.template
    return create_warning(note.code, template, **note.values | {"cause": cause})


def _fit_competing_cause(
    entry: ResolvedEntry, cohort: Cohort, seed: int, state: UnsupervisedState, cause: int
) -> ModelFit:
    if np.count_nonzero(cohort.outcome.status == cause) >= MIN_CAUSE_EVENTS:
        try:
            return _fit_model(entry, cohort, crc32(f"{seed} cause {cause}".encode()), state, cause)
        except FitError as error:
            name = cohort.outcome.competing_causes[cause - EVENT - 1]
            raise FitError(f"competing cause {name}: {error}") from error
    # Screening for the event of interest adds no required column.
    features = fit_preprocessor(entry.preprocessing, cohort, entry.model.family, state)
    note = create_warning(
        "rare_competing_cause",
        "With fewer than {min_count} training events, its hazard is estimated without covariates.",
        min_count=MIN_CAUSE_EVENTS,
    )
    fitted = KaplanMeier().fit(_select_cause(cohort, cause), seed)
    return ModelFit(
        type="kaplan-meier",
        features=features,
        fitted=fitted.model_copy(update={"notes": (note,)}),
        stratum_index=_find_stratum_index(cohort),
    )


def _fit_model(
    entry: ResolvedEntry, cohort: Cohort, seed: int, state: UnsupervisedState, cause: int | None
) -> ModelFit:
    """Fit the hazard of `cause`, or all causes at once if it is None."""
    features = fit_preprocessor(
        entry.preprocessing, cohort, entry.model.family, state, cause or EVENT
    )
    fitted, *imputed_fits = (
        entry.model.fit(_select_cause(encoded, cause) if cause else encoded, seed)
        for encoded in features.iter_training_cohorts(cohort)
    )
    return ModelFit(
        type=entry.type,
        features=features,
        fitted=fitted,
        imputed_fits=tuple(imputed_fits),
        stratum_index=_find_stratum_index(cohort),
    )


def _find_stratum_index(cohort: Cohort) -> int | None:
    return next(iter(np.flatnonzero(cohort.has_role("stratum")).tolist()), None)


def _select_cause(cohort: Cohort, cause: int) -> Cohort:
    validation = None if cohort.validation is None else _select_cause(cohort.validation, cause)
    return replace(cohort, outcome=cohort.outcome.select_cause(cause), validation=validation)
