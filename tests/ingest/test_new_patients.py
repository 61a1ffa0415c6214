import numpy as np
import pandas as pd
import pytest

from survbench.config.dataset import DatasetConfig
from survbench.errors import InputError
from survbench.ingest.new_patients import read_patients

DATASET = DatasetConfig(path="cohort.csv", time="time", event="event", id="patient")


@pytest.fixture
def cohort(frame, load_data):
    frame["stage"], frame["arm"] = np.arange(120) % 3, np.resize(["a", "b"], 120)
    return load_data(frame, categorical=["stage"], treatment="arm").cohort


def read_new_patients(source, cohort, dataset=DATASET):
    return read_patients(source, dataset, cohort.columns, [c.name for c in cohort.columns])


@pytest.mark.parametrize("rows", [slice(None), slice(7, 8)])
@pytest.mark.parametrize("as_file", [True, False])
def test_encoding_is_invariant_to_file_layout(rows, as_file, frame, cohort, tmp_path):
    new_frame = frame[rows].iloc[:, ::-1].assign(extra="x", site=frame.site.str.upper())
    new_frame = new_frame.astype({"stage": float}).rename(columns={"stage": "STAGE"})
    new_frame.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    patients = read_new_patients(tmp_path / "new.csv" if as_file else new_frame, cohort)
    np.testing.assert_array_equal(patients.x, cohort.x[rows])
    assert list(patients.ids) == frame.patient[rows].tolist()
    assert patients.cohort.time.tolist() == frame.time[rows].tolist()
    assert not any(patients.flags)


def test_unseen_level_is_flagged_and_set_to_nan(frame, cohort):
    patients = read_new_patients(frame[:3].assign(site=["Oslo", None, "Zürich"]), cohort)
    assert patients.flags == ("unseen category 'Oslo' in site", "", "")
    np.testing.assert_array_equal(patients.x[:, 2], [np.nan, np.nan, 2])


def test_missing_column_or_non_numeric_cell_raises(frame, cohort):
    with pytest.raises(InputError, match="no column `mg/dL`"):
        read_new_patients(frame.drop(columns="mg/dL"), cohort)
    with pytest.raises(InputError, match="row 1, column `âge`: 'old'"):
        read_new_patients(frame[:1].assign(âge="old"), cohort)


def test_id_outcome_and_treatment_are_optional(frame, cohort):
    minimal = read_new_patients(frame.drop(columns=["patient", "time", "arm"]), cohort)
    assert (minimal.ids, minimal.cohort, any(minimal.flags)) == (None, None, False)
    unreadable = read_new_patients(frame.assign(event=frame.event + 1), cohort)
    assert (len(unreadable.x), unreadable.cohort) == (120, None)
    assert "ambiguous" in unreadable.outcome_error


def test_single_column_file(frame, cohort, tmp_path):
    frame[["site"]].to_csv(tmp_path / "new.csv", index=False)
    patients = read_patients(tmp_path / "new.csv", DATASET, cohort.columns, ["site"])
    np.testing.assert_array_equal(patients.x[:, 2], cohort.x[:, 2])


def test_genes_are_read_from_expression_matrix(frame, load_data, tmp_path):
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(2, 120)), ["A", "B"], frame.patient)
    genes.to_csv(tmp_path / "g.csv")
    cohort = load_data(frame, expression=tmp_path / "g.csv").cohort
    dataset = DATASET.model_copy(update={"expression": tmp_path / "g.csv"})
    np.testing.assert_array_equal(read_new_patients(frame[::-2], cohort, dataset).x, cohort.x[::-2])
    with pytest.raises(InputError, match="'new' has no sample"):
        read_new_patients(frame.replace({frame.patient[5]: "new"}), cohort, dataset)


def test_scored_cohort_equals_the_training_cohort(frame, load_data):
    frame = frame.assign(
        event=np.resize(["ok", "relapse", "death"], 120), entry=frame.time / 3, w=2
    )
    keys = {"event_values": ["relapse"], "competing_values": ["death"], "censored_values": "rest"}
    keys |= {"entry": "entry", "weight": "w", "strata": ["site"], "filter": {"PARAMCD": "OS"}}
    rows = pd.concat([frame.assign(PARAMCD="OS")] * 2 + [frame.assign(PARAMCD="PFS", time=50)])
    data = load_data(rows, **keys)
    dataset = DatasetConfig(path="cohort.csv", time="time", event="event", id="patient", **keys)
    arguments = dataset, data.cohort.columns, ["âge", "mg/dL"], data.description.censored_values
    patients = read_patients(rows, *arguments)
    assert len(patients.x) == 240
    np.testing.assert_array_equal(patients.cohort.x, data.cohort.x)
    assert patients.cohort.outcome.compute_hash() == data.cohort.outcome.compute_hash()
    unseen = read_patients(rows.replace({"event": {"ok": "recurred"}}), *arguments)
    assert unseen.cohort is None and "'recurred' is a status with no" in unseen.outcome_error


def test_entry_column_is_required_for_scoring_only(frame, cohort):
    patients = read_new_patients(frame, cohort, DATASET.model_copy(update={"entry": "start"}))
    assert len(patients.x) == 120 and "no column `start`" in patients.outcome_error


def test_patients_not_followed_to_the_landmark_are_flagged_and_not_scored(frame, cohort):
    patients = read_new_patients(frame, cohort, DATASET.model_copy(update={"landmark": 10.0}))
    assert list(map(bool, patients.flags)) == (frame.time < 10).tolist()
    np.testing.assert_allclose(patients.cohort.time, frame.time[frame.time > 10] - 10)
