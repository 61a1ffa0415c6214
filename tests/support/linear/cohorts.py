"""Cohorts and R's results for them, from the scripts in scripts/validation/reference/."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.linear.tables import build_coefficients, build_term_tests


@cache
def load_reference(name):
    return json.loads((Path(__file__).parent / f"{name}.json").read_text())


def build_cohort(x, outcome):
    """Build a cohort whose fits compute their intervals and tests."""
    return replace(Cohort.from_arrays(np.array(x, dtype=float), outcome), needs_inference=True)


def build_outcome_cohort(*features):
    """Return 240 tied rows with those of `entry`, `stratum`, `weight`, `patient` and `causes`."""
    data = pd.DataFrame(load_reference("outcomes")["data"])
    outcome = Outcome(
        data["time"],
        data["status" if "causes" in features else "event"],
        competing_causes=("death", "other") if "causes" in features else (),
        is_start_stop="patient" in features,
        **{name: data[name] for name in ("entry", "stratum", "weight") if name in features},
    )
    cohort = build_cohort(data[["age", "sex", "marker"]], outcome)
    return replace(cohort, patient=data["patient"].to_numpy()) if "patient" in features else cohort


def tabulate_coefficients(fit, cohort):
    rows = build_coefficients([fit], cohort.columns)
    return pd.DataFrame([dict(row) for row in rows], dtype=object).infer_objects()


def tabulate_terms(fit, cohort):
    return pd.DataFrame([dict(row) for row in build_term_tests([fit], cohort.columns)])


@pytest.fixture(scope="session")
def r_reference():
    return load_reference("reference") | {"coxboost": load_reference("coxboost")["fits"]}


@pytest.fixture
def narrow_cohort(r_reference):
    """150 rows x 4 columns, with many tied times and some times of 0."""
    record = r_reference["narrow"]
    return build_cohort(record["x"], Outcome(record["time"], record["event"]))


@pytest.fixture
def wide_cohort(r_reference):
    """60 rows x 80 columns, with many tied times and some times of 0."""
    record = r_reference["wide"]
    return build_cohort(record["x"], Outcome(record["time"], record["event"]))


@pytest.fixture
def mark_clinical():
    def mark_columns(cohort, column_count):
        clinical_columns = tuple(
            replace(column, role="clinical") for column in cohort.columns[:column_count]
        )
        return replace(cohort, columns=clinical_columns + cohort.columns[column_count:])

    return mark_columns
