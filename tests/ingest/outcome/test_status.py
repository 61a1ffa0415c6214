import numpy as np
import pytest

from survbench.errors import InputError


@pytest.mark.parametrize(
    "codes",
    [
        ("FALSE", "True"),
        ("no", "YES"),
        ("alive", "Dead"),
        ("0:LIVING", "1:deceased"),
        ("1=alive", "0=dead"),
        (0.0, 1.0),
    ],
)
def test_event_codes(codes, frame, load_data):
    data = load_data(frame.assign(event=np.array(codes)[frame.event]))
    assert data.cohort.event.tolist() == frame.event.tolist()


@pytest.mark.parametrize(
    ("name", "codes", "keys", "hint"),
    [
        ("event", (1, 2), {"event_values": [2]}, "event_values: [2]"),
        (
            "event",
            (0, 1, 2),
            {"event_values": [1, 2], "censored_values": [0]},
            "censored_values: [0]",
        ),
        ("event", (0, 1, 2), {"event_values": [2], "censored_values": "rest"}, "competing_values"),
        (
            "event",
            ("alive", "dead", "relapse"),
            {"event_values": ["dead"], "censored_values": "rest"},
            "[dead]",
        ),
        ("censored", (1, 0), {"event_values": [0]}, "event_values: [0]"),
        ("CNSR", (0, 1, 2), {"event_values": [0]}, "event_values: [0]"),
    ],
)
def test_ambiguous_coding_requires_declaration(name, codes, keys, hint, frame, load_data):
    statuses = np.resize(codes, len(frame))
    frame = frame.drop(columns="event").assign(**{name: statuses})
    with pytest.raises(InputError, match="ambiguous") as error:
        load_data(frame, event=name)
    assert hint in str(error.value)
    data = load_data(frame, event=name, **keys)
    assert data.cohort.event.tolist() == np.isin(statuses, keys["event_values"]).tolist()


def test_each_of_several_statuses_must_be_declared(frame, load_data):
    frame = frame.assign(event=np.resize(["Alive", "Relapse", "Death", "Lost"], 120))
    keys = {"event_values": ["relapse"], "competing_values": ["death"]}
    with pytest.raises(InputError, match="'Lost' is a status with no declared meaning"):
        load_data(frame, censored_values=["alive"], **keys)
    outcome = load_data(frame, censored_values=["alive", "lost"], **keys).cohort.outcome
    assert (outcome.status[:4].tolist(), outcome.competing_causes) == ([0, 1, 2, 0], ("death",))


def test_absent_competing_value_raises(frame, load_data):
    with pytest.raises(InputError, match=r"none of `competing_values` \(2\) occurs"):
        load_data(frame, event_values=[1], competing_values=[2], censored_values=[0])


@pytest.mark.parametrize(
    "keys", [{}, {"event_values": ["dead"]}, {"event_values": ["dead"], "censored_values": "rest"}]
)
@pytest.mark.parametrize("word", ["Not Reported", "unknown", "9:Unknown"])
def test_unknown_status_is_dropped(word, keys, frame, load_data):
    statuses = np.where(frame.index < 10, word, np.where(frame.event, "Dead", "Alive"))
    data = load_data(frame.assign(event=statuses), **keys)
    assert data.description.dropped == {"no time or status": 10}
    assert data.cohort.event.tolist() == frame.event[10:].tolist()


@pytest.mark.parametrize("censored_values", [[], "rest"])
def test_status_unseen_in_training_raises(censored_values, frame, load_data, tmp_path):
    frame[80:].assign(event=np.where(frame.event[80:], "Dead", "NED")).to_csv(tmp_path / "test.csv")
    training = frame[:80].assign(event=np.where(frame.event[:80], "DOD", "NED"))
    keys = {"test": tmp_path / "test.csv", "censored_values": censored_values}
    with pytest.raises(InputError, match=r"test\.csv.*'Dead' is a status with no declared"):
        load_data(training, event_values=["DOD"], **keys)
    assert (
        load_data(training, event_values=["DOD", "Dead"], **keys).cohort.event.tolist()
        == frame.event.tolist()
    )
