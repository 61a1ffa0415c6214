import numpy as np
import pandas as pd
import pytest

from survbench.errors import InputError
from survbench.ingest.patients.overlap import check_no_training_rows, create_fingerprint


def simulate_registry(row_count, seed=0):
    """Discrete columns and times in months. The year of diagnosis fixes the censoring time."""
    rng = np.random.default_rng(seed)
    stage, sex, year = rng.integers([4, 2, 10], size=(row_count, 3)).T
    event_time, censoring_time = rng.exponential(200 * np.exp(-stage)) // 1, 12 * (10 - year)
    time, event = np.minimum(event_time, censoring_time), event_time < censoring_time
    return pd.DataFrame({"stage": stage, "sex": sex, "year": year, "time": time, "event": event})


@pytest.mark.parametrize("has_ids", [True, False])
def test_copies_without_a_shared_id_are_merged(has_ids, frame, load_data):
    rows = pd.concat([frame, frame[:50].assign(patient="copy" + frame.patient[:50])])
    keys = {} if has_ids else {"id": None}
    rows = rows if has_ids else rows.drop(columns="patient")
    data = load_data(rows, **keys)
    np.testing.assert_array_equal(data.cohort.x, load_data(frame).cohort.x)
    assert data.description.merged_rows == 50
    assert len(load_data(rows, duplicate_rows="keep", **keys).cohort) == 170


def test_noisy_copies_raise(frame, load_data):
    rng = np.random.default_rng(0)
    genes = np.tile(rng.normal(size=(120, 8)), (2, 1)) + rng.normal(0, 0.1, (240, 8))
    rows = pd.concat([frame[["time", "event"]]] * 2, ignore_index=True)
    with pytest.raises(InputError, match="rows of one patient"):
        load_data(rows.join(pd.DataFrame(genes).add_prefix("g")), id=None)
    unrelated = pd.DataFrame(rng.normal(size=(240, 8))).add_prefix("g")
    assert len(load_data(rows.join(unrelated), id=None).cohort) == 240


@pytest.mark.parametrize("row_count", [300, 3000, 30_000])
def test_chance_matches_in_a_registry_are_accepted(row_count, load_data):
    registry = simulate_registry(row_count).assign(split=np.resize(["train", "test"], row_count))
    data = load_data(registry, "column", id=None)
    assert (len(data.cohort), len(data.cohort.columns), data.notes) == (row_count, 3, ())
    assert len(np.unique(data.cohort.patient)) == row_count
    fingerprint = create_fingerprint(data.cohort, ["stage", "sex", "year"])
    check_no_training_rows(
        fingerprint, load_data(simulate_registry(row_count, 1), id=None).cohort, "new"
    )
    with pytest.raises(InputError, match="equal a training row"):
        check_no_training_rows(fingerprint, data.cohort, "new")


@pytest.mark.parametrize(
    ("id_name", "message"), [("patient", "share an id"), (None, "equal a training row")]
)
def test_predefined_split_with_shared_patients_raises_unless_allowed(
    id_name, message, frame, load_data
):
    rows = pd.concat([frame.assign(split="train"), frame[:20].assign(split="test")])
    rows = rows if id_name else rows.drop(columns="patient")
    with pytest.raises(InputError, match=f"{message}.*allow_overlap: true"):
        load_data(rows, "column", id=id_name)
    data = load_data(rows, {"kind": "column", "allow_overlap": True}, id=id_name)
    assert len(data.cohort) == 140 and message in data.description.leaks[0]


def test_test_file_may_restart_serial_ids_but_not_repeat_patients(frame, load_data, tmp_path):
    training = frame[:60].assign(patient=range(1, 61))
    frame[60:].assign(patient=range(1, 61)).to_csv(tmp_path / "test.csv")
    assert load_data(training, test=tmp_path / "test.csv").description.patients == 120
    for copy in (training.assign(time=training.time + 1), training.assign(patient=range(101, 161))):
        copy.to_csv(tmp_path / "test.csv")
        with pytest.raises(InputError, match=r"test\.csv: .*the same patients"):
            load_data(training, test=tmp_path / "test.csv")


def test_fingerprint_detects_some_training_rows(frame, load_data):
    cohort = load_data(frame).cohort
    fingerprint = create_fingerprint(cohort.take(np.arange(60)), ["âge", "mg/dL"])
    check_no_training_rows(fingerprint, cohort.take(np.arange(60, 120)), "new")
    with pytest.raises(InputError, match=r"new: .* equal a training row"):
        check_no_training_rows(fingerprint, cohort.take(np.arange(50, 120)), "new")
