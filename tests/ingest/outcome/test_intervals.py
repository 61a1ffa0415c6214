import numpy as np
import pandas as pd
import pytest

from survbench.errors import InputError
from tests.support.tables import build_intervals, replace_cell


@pytest.fixture
def intervals(frame):
    rows = build_intervals(frame)
    return rows.assign(dose=np.random.default_rng(1).normal(size=len(rows)).round(3))


def test_start_stop_rows_are_clustered_by_patient(frame, intervals, load_data):
    data = load_data(intervals, entry="entry")
    outcome, description = data.cohort.outcome, data.description
    assert outcome.is_start_stop and outcome.entry.tolist() == intervals.entry.tolist()
    assert ([c.name for c in data.cohort.columns], data.notes) == (
        ["âge", "mg/dL", "site", "dose"],
        (),
    )
    for split in data.splits:
        assert not set(intervals.patient[split.train]) & set(intervals.patient[split.test])
    expected = load_data(frame).description
    for name in ("patients", "events", "median_survival", "median_follow_up"):
        assert getattr(description, name) == getattr(expected, name)
    assert description.columns[:3] == expected.columns


def test_intervals_with_constant_covariates_are_joined(frame, load_data):
    data = load_data(build_intervals(frame), entry="entry")
    assert data.data_hash == load_data(frame).data_hash


def test_clustered_rows_are_start_stop_only_if_consecutive(frame, intervals, load_data):
    keys = {"entry": "entry", "repeated_ids": "cluster"}
    assert load_data(intervals, **keys).cohort.outcome.is_start_stop
    eyes = pd.concat([frame, frame.assign(time=frame.time + 1)]).assign(entry=0.001)
    assert not load_data(eyes, **keys).cohort.outcome.is_start_stop


def test_intervals_without_entry_key_raise(intervals, load_data):
    with pytest.raises(InputError, match="`entry: entry`"):
        load_data(intervals)


@pytest.mark.parametrize(("entry", "message"), [(4, "overlap"), (16, "reverses")])
def test_invalid_interval_error_names_the_patient(entry, message, intervals, load_data):
    with pytest.raises(InputError, match=message) as error:
        load_data(replace_cell(intervals, 1, "entry", entry), entry="entry")
    assert "row 2 " in str(error.value) and repr(intervals.patient[1]) in str(error.value)


def test_status_repeated_in_every_interval_raises(intervals, load_data):
    intervals["event"] = intervals.groupby("patient").event.transform("max")
    with pytest.raises(InputError, match="in every interval"):
        load_data(intervals, entry="entry")


def test_delayed_entry_drops_rows_that_are_never_at_risk(frame, load_data):
    frame["entry"] = np.where(frame.index < 2, frame.time, frame.time * 0.3)
    data = load_data(frame, entry="entry")
    assert not data.cohort.outcome.is_start_stop
    np.testing.assert_allclose(data.cohort.outcome.entry, frame.entry[2:])
    assert list(data.description.dropped.values()) == [2]


@pytest.mark.parametrize("landmark", [5, 8])
def test_landmark_takes_current_covariates_and_final_outcome(landmark, frame, intervals, load_data):
    data = load_data(intervals.sample(frac=1, random_state=0), entry="entry", landmark=landmark)
    at_risk = frame[frame.time > landmark].set_index("patient").loc[list(data.ids)]
    outcome = data.cohort.outcome
    assert (outcome.entry, outcome.is_start_stop) == (None, False)
    np.testing.assert_allclose(outcome.time, at_risk.time - landmark)
    assert outcome.status.tolist() == at_risk.event.tolist()
    doses = intervals[intervals.entry == 5].set_index("patient").dose
    assert data.cohort.x[:, -1].tolist() == doses[at_risk.index].tolist()
    assert data.description.dropped == {
        "not at risk at the landmark": (frame.time <= landmark).sum()
    }


def test_landmark_follow_up_ends_at_a_gap(intervals, load_data):
    data = load_data(
        intervals[(intervals.entry != 5) | (intervals.index > 2)], entry="entry", landmark=1
    )
    assert (data.cohort.time[0], data.cohort.event[0]) == (4, False)


def test_landmark_after_follow_up_raises(frame, load_data):
    with pytest.raises(InputError, match="no patient is at risk at `landmark: 1000`"):
        load_data(frame, landmark=1000)
