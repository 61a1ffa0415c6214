import numpy as np
import pandas as pd
import pytest

from survbench.errors import InputError

BY_STATUS = {"event": "days_to_death", "censored": "days_to_last_contact"}


@pytest.fixture
def two_column_frame(frame):
    """The dead have a last contact at half their survival time."""
    return frame.drop(columns="time").assign(
        event=np.where(frame.event, "Dead", "Alive"),
        days_to_death=frame.time.where(frame.event == 1),
        days_to_last_contact=frame.time / (1 + frame.event),
    )


def test_time_column_depends_on_status(frame, two_column_frame, load_data):
    data = load_data(two_column_frame, time=BY_STATUS)
    assert data.cohort.time.tolist() == frame.time.tolist()
    assert (len(data.cohort.columns), data.notes) == (3, ())


@pytest.mark.parametrize("name", BY_STATUS.values())
def test_one_of_two_time_columns_raises(name, two_column_frame, load_data):
    with pytest.raises(
        InputError, match=r"time: {event: days_to_death, censored: days_to_last_con"
    ):
        load_data(two_column_frame, time=name)


def test_competing_outcome_takes_the_first_event(frame, load_data):
    rows = pd.DataFrame(
        [
            (5, 1, 8, 1, 5, 1),  # the event, then death
            (5, 1, 5, 1, 5, 1),  # a tie goes to the event
            (5, 0, 5, 1, 5, 2),
            (5, 0, 3, 1, 3, 2),
            (None, 0, 4, 1, 4, 2),
            (5, 0, 8, 1, 5, 0),  # death after the last assessment
            (5, 0, 5, 0, 5, 0),
            (5, 1, None, None, 5, 1),
        ]
        * 15,
        columns=["time", "event", "futime", "death", "expected_time", "expected_status"],
    )
    frame[["time", "event", "futime", "death"]] = rows.iloc[:, :4]
    cohort = load_data(frame, competing_outcome={"time": "futime", "event": "death"}).cohort
    assert cohort.time.tolist() == rows.expected_time.tolist()
    assert cohort.outcome.status.tolist() == rows.expected_status.tolist()
    assert (cohort.outcome.competing_causes, len(cohort.columns)) == (("death",), 3)


def test_strata_and_weights_are_read_for_training_and_test_rows(frame, load_data, tmp_path):
    frame = frame.assign(sex=np.resize(["m", "f"], 120), w=np.linspace(0.5, 3, 120))
    frame[80:].assign(site=frame.site.str.upper()).to_csv(tmp_path / "test.csv")
    keys = {"strata": ["site", "sex"], "weight": "w", "test": tmp_path / "test.csv"}
    cohort = load_data(frame[:80], **keys).cohort
    assert [(c.name, c.role) for c in cohort.columns[2:]] == [("site / sex", "stratum")]
    assert cohort.outcome.stratum.tolist() == cohort.x[:, 2].tolist()
    levels = np.array(cohort.columns[2].levels)[cohort.outcome.stratum]
    assert levels.tolist() == (frame.site.str.lower() + " / " + frame.sex).tolist()
    np.testing.assert_allclose(cohort.outcome.weight, frame.w)
    frame[80:].assign(site="Oslo").to_csv(tmp_path / "test.csv")
    with pytest.raises(InputError, match="a stratum with no training patients"):
        load_data(frame[:80], **keys)


def test_zero_weight_is_dropped_and_negative_weight_raises(frame, load_data):
    data = load_data(frame.assign(w=frame.index % 40), weight="w")
    assert data.description.dropped == {"a weight of 0": 3}
    with pytest.raises(InputError, match=r"row 1 .* is a negative weight"):
        load_data(frame.assign(w=frame.index % 40 - 1), weight="w")


def test_entry_dates_are_days_since_start(frame, load_data):
    start = pd.Timestamp("2010-01-01")
    days = (frame.time * 10).round() + 8
    frame = frame.drop(columns="time").assign(
        a=start, b=start + pd.to_timedelta(days, "D"), enrolled=start + pd.Timedelta(7, "D")
    )
    outcome = load_data(frame, time=None, start="a", end="b", entry="enrolled").cohort.outcome
    assert (set(outcome.entry), outcome.time.tolist()) == ({7}, days.tolist())
