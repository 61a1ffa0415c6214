import numpy as np
import pandas as pd
import pytest

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.ingest.columns.names import has_outcome_name
from survbench.ingest.leaks.detection import find_leaks
from tests.support.warning_messages import format_notes

ROW_COUNT = 400


@pytest.fixture
def cohort():
    rng = np.random.default_rng(1)
    x = rng.normal(size=ROW_COUNT)
    event_time, censoring = rng.exponential(np.exp(-x)), rng.exponential(1.5, ROW_COUNT)
    return pd.DataFrame(
        {"x": x, "time": np.minimum(event_time, censoring), "event": event_time < censoring}
    )


def find_cohort_leaks(cohort):
    return find_leaks(cohort.x, cohort.columns, cohort.outcome, cohort.patient)


LEAK_GENERATORS = {
    "status as text": lambda f, rng: np.where(f.event, "gone", "here"),
    "status with a few errors": lambda f, rng: (f.event ^ (rng.random(ROW_COUNT) < 0.03)).astype(
        int
    ),
    "status with noise": lambda f, rng: f.event + rng.normal(0, 0.05, ROW_COUNT),
    "cause": lambda f, rng: np.where(f.event, rng.choice(["heart", "cancer"], ROW_COUNT), ""),
    "one of many causes": lambda f, rng: np.where(
        f.event, rng.choice([*"abcdefgstuvwxyz"], ROW_COUNT), "none"
    ),
    "observed only for events": lambda f, rng: np.where(f.event, rng.random(ROW_COUNT), np.nan),
    "time in days": lambda f, rng: (f.time * 365).round(),
    "time with noise": lambda f, rng: f.time * rng.lognormal(0, 0.2, ROW_COUNT),
    "an earlier endpoint": lambda f, rng: f.time * np.minimum(1, 2 * rng.random(ROW_COUNT)),
    "time rank": lambda f, rng: f.time.rank(ascending=False),
    "visit count": lambda f, rng: rng.poisson(12 * f.time),
    "time of an intermediate event": lambda f, rng: (f.time * rng.random(ROW_COUNT)).where(
        f.index % 4 == 0
    ),
    "case flag": lambda f, rng: (f.event & (f.time < 0.6) & (f.index % 5 > 0)).astype(int),
    "early death": lambda f, rng: (f.event & (f.time < 0.1)).astype(int),
    "time in bands": lambda f, rng: np.array(["short", "mid", "long"])[
        np.digitize(f.time, [0.3, 1])
    ],
    "survived a year": lambda f, rng: (f.time > 1).astype(int),
    "measured after a year": lambda f, rng: np.where(f.time > 1, rng.random(ROW_COUNT), np.nan),
    "row number": lambda f, rng: np.arange(ROW_COUNT) + 1000,
}


@pytest.mark.parametrize("kind", LEAK_GENERATORS)
def test_leak_is_excluded_with_warning(kind, cohort, load_data):
    cohort["v"] = LEAK_GENERATORS[kind](cohort, np.random.default_rng(2))
    data = load_data(cohort, id=None)
    assert [column.name for column in data.cohort.columns] == ["x"]
    assert format_notes(data) == data.description.leaks
    assert "`v` is excluded" in format_notes(data)[0]


def test_secondary_endpoint_time_and_status_are_excluded(cohort, load_data):
    rng = np.random.default_rng(2)
    progression_time = rng.exponential(4, ROW_COUNT)
    cohort["a"], cohort["b"] = (
        np.minimum(progression_time, cohort.time),
        (progression_time < cohort.time).astype(int),
    )
    cohort["sex"] = rng.integers(2, size=ROW_COUNT)
    data = load_data(cohort, id=None)
    assert [column.name for column in data.cohort.columns] == ["x", "sex"]
    assert "the event indicator of `a`" in " ".join(format_notes(data))


def test_features_and_keep_override_leak_exclusion(cohort, load_data):
    cohort["v"] = cohort.time * 2
    listed, kept = (
        load_data(cohort, id=None, features=["v"]),
        load_data(cohort, id=None, keep=["v"]),
    )
    assert "`v` is used but may leak" in format_notes(listed)[0]
    assert (len(listed.cohort.columns), len(kept.cohort.columns), kept.notes) == (1, 2, ())


def test_wide_matrix_leaks_have_no_false_positives(cohort):
    x = np.random.default_rng(3).normal(size=(60, 5000))
    time, event = cohort.time.to_numpy()[:60], cohort.event.to_numpy()[:60]
    x[:, 1234], x[:, 4321] = np.log(time), event
    simulated = Cohort.from_arrays(x, Outcome(time, event))
    assert set(find_cohort_leaks(simulated)) == {"x1234", "x4321"}


@pytest.mark.parametrize("censoring", ["random", "at the end", "none"])
@pytest.mark.parametrize("effect", [2, 4])
def test_strong_predictor_is_not_excluded(effect, censoring):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        for x in (rng.normal(size=300), rng.integers(0, 2, 300) - 0.5):
            event_time = rng.exponential(np.exp(-effect * x))
            censoring_time = {"random": rng.exponential(2, 300), "at the end": 0.7, "none": np.inf}[
                censoring
            ]
            simulated = Cohort.from_arrays(
                x[:, None],
                Outcome(np.minimum(event_time, censoring_time), event_time < censoring_time),
            )
            assert not find_cohort_leaks(simulated), seed


def test_outcome_name_detection():
    outcomes = ["DFS_MONTHS", "Patient's Vital Status", "days_to_death", "pfsTime", "OS.time"]
    baseline = [
        "ER Status",
        "OS9",
        "recurrence_score",
        "months_since_diagnosis",
        "FUS",
        "time_zone",
    ]
    assert [name for name in outcomes + baseline if has_outcome_name(name)] == outcomes


def test_identifiers_and_dates_are_excluded(cohort, load_data):
    cohort = cohort.assign(
        label=[f"n{k}" for k in range(ROW_COUNT)],
        PatientID=np.random.default_rng(0).permutation(ROW_COUNT),
        seen="2020-01-31",
        part=np.resize(["Train", "test"], ROW_COUNT),
        Fold=np.arange(ROW_COUNT) % 5,
        surname=[f"name {k % 90}" for k in range(ROW_COUNT)],
    )
    data = load_data(cohort, id=None)
    assert list(data.description.left_out) == [
        "label",
        "PatientID",
        "seen",
        "part",
        "Fold",
        "surname",
    ]


@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")])
@pytest.mark.parametrize("unit", [1, 12])
def test_later_of_two_columns_that_give_the_time_is_excluded(unit, names, cohort, load_data):
    cohort["time"] *= 8
    age = np.random.default_rng(2).normal(60, 25, ROW_COUNT)
    columns = dict(sorted({names[0]: age // 1, names[1]: (age + cohort.time) * unit // 1}.items()))
    data = load_data(cohort.assign(**columns), id=None)
    assert data.description.left_out == {names[1]: f"together with `{names[0]}` it gives the time"}


@pytest.mark.parametrize("mean_time", [3, 15, 200])
def test_year_of_diagnosis_is_not_a_leak(mean_time, cohort, load_data):
    rng = np.random.default_rng(2)
    year = rng.uniform(1990, 2020, ROW_COUNT)
    event_time = rng.exponential(mean_time * np.exp(-cohort.x))
    cohort = cohort.assign(
        year=year // 1, time=np.minimum(event_time, 2020 - year), event=event_time < 2020 - year
    )
    assert load_data(cohort, id=None).description.left_out == {}


def test_status_copy_is_excluded_with_few_events(cohort, load_data):
    cohort["event"] = cohort.index % 60 == 0
    data = load_data(cohort.assign(v=np.where(cohort.event, "gone", "here")), id=None)
    assert list(data.description.left_out) == ["v"]


@pytest.mark.parametrize("names", [("futime", "death"), ("t2", "d2"), ("years to end", "end")])
def test_later_endpoint_is_excluded(names, cohort, load_data):
    rng = np.random.default_rng(2)
    cohort[names[0]] = cohort.time + cohort.event * rng.exponential(size=ROW_COUNT)
    cohort[names[1]] = rng.integers(2, size=ROW_COUNT)
    assert [column.name for column in load_data(cohort, id=None).cohort.columns] == ["x"]


def test_copy_of_a_competing_status_is_excluded(cohort, load_data):
    cohort["event"] = cohort.event * (1 + cohort.index % 2)
    keys = {"event_values": [1], "competing_values": [2], "censored_values": [0]}
    data = load_data(cohort.assign(v=cohort.event == 2), id=None, **keys)
    assert list(data.description.left_out) == ["v"]


def test_stage_that_separates_a_small_cohort_is_not_a_leak(cohort, load_data):
    cohort = cohort[:40].assign(stage=lambda f: 1 + 2 * f.event + f.index % 2)
    assert load_data(cohort, id=None).description.left_out == {}
