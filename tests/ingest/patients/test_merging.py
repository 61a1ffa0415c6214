import numpy as np
import pandas as pd
import pytest

from survbench.errors import InputError
from tests.support.tables import replace_cell
from tests.support.warning_messages import format_notes


def assert_same_cohort(actual, expected):
    np.testing.assert_array_equal(actual.cohort.x, expected.cohort.x)
    assert actual.cohort.outcome.compute_hash() == expected.cohort.outcome.compute_hash()
    assert actual.data_hash == expected.data_hash
    assert actual.description.patients == actual.description.rows == len(expected.cohort)


def test_repeated_rows_give_the_clean_cohort(frame, load_data):
    data = load_data(pd.concat([frame, frame[:50], frame[::-3]]))
    assert_same_cohort(data, load_data(frame))
    assert data.description.merged_rows == 90


def test_complementary_rows_give_the_clean_cohort(frame, load_data):
    baseline = frame.drop(columns=["time", "event"]).assign(form="baseline")
    follow_up = frame[["patient", "time", "event"]].assign(form="follow-up")
    data = load_data(pd.concat([baseline, follow_up[::-1]]))
    assert_same_cohort(data, load_data(frame))
    assert (data.description.dropped, list(data.description.left_out)) == ({}, ["form"])


def test_repeated_rows_without_outcome_are_counted_once(frame, load_data):
    data = load_data(pd.concat([replace_cell(frame, 0, "time", "")] * 3))
    assert data.description.dropped == {"no time or status": 1}


def test_column_that_varies_within_patients_is_excluded_or_raises(frame, load_data):
    rows = pd.concat([frame.assign(drug="a"), frame[:60].assign(drug="b")])
    assert_same_cohort(load_data(rows), load_data(frame))
    with pytest.raises(InputError, match="`drug` differs between rows"):
        load_data(rows, clinical=["drug"])


def test_rare_conflict_becomes_missing(frame, load_data):
    data = load_data(pd.concat([frame, frame[3:4].assign(âge=20)]))
    assert np.argwhere(np.isnan(data.cohort.x)).tolist() == [[3, 0]]
    assert "disagree in âge" in " ".join(format_notes(data))


def test_replicate_measurements_need_repeated_ids(frame, load_data):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 5))).add_prefix("g")
    rows = pd.concat([frame, frame], ignore_index=True).join(genes)
    with pytest.raises(InputError, match="repeated_ids: mean"):
        load_data(rows)
    first, second = genes.to_numpy().reshape(2, 120, 5)
    np.testing.assert_allclose(load_data(rows, repeated_ids="first").cohort.x[:, 3:], first)
    np.testing.assert_allclose(
        load_data(rows, repeated_ids="mean").cohort.x[:, 3:], (first + second) / 2
    )


@pytest.fixture
def two_endpoints(frame):
    earlier = frame.assign(PARAMCD="PFS", time=frame.time / 2)
    return pd.concat([earlier, frame.assign(PARAMCD="OS")], ignore_index=True)


def test_two_outcomes_of_one_id_need_filter_or_cluster(frame, two_endpoints, load_data):
    with pytest.raises(InputError, match=r"filter: {PARAMCD: OS}.*entry.*repeated_ids: cluster"):
        load_data(two_endpoints)
    assert_same_cohort(load_data(two_endpoints, filter={"PARAMCD": "os"}), load_data(frame))
    data = load_data(two_endpoints, repeated_ids="cluster")
    assert (data.description.rows, data.description.patients) == (240, 120)
    for split in data.splits:
        assert not set(two_endpoints.patient[split.train]) & set(two_endpoints.patient[split.test])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"PARAMCD": "DFS"}, "Its values are os, pfs"),
        ({"PARAM": "OS"}, "no column `PARAM`, which `filter`"),
    ],
)
def test_invalid_filter_raises(keys, message, two_endpoints, load_data):
    with pytest.raises(InputError, match=message):
        load_data(two_endpoints, filter=keys)


@pytest.mark.parametrize("exclude", [[], ["patient"]])
def test_row_number_as_id_raises(exclude, two_endpoints, load_data):
    with pytest.raises(InputError, match="Set `id: patient`"):
        load_data(two_endpoints.assign(rownames=np.arange(240)), id="rownames", exclude=exclude)


def test_sample_ids_with_a_patient_prefix_are_merged(frame, load_data):
    samples = pd.concat([frame.assign(patient="P" + frame.patient + k) for k in ("-01", "-11")])
    assert_same_cohort(load_data(samples), load_data(frame))


@pytest.mark.parametrize("name", ["family_id", "case_id"])
def test_id_of_unrelated_patients_is_not_a_patient_id(name, frame, load_data):
    """Matched pairs share an id and an age, and centres prefix their patients' ids."""
    frame = frame.assign(patient=[f"C{k % 20}-{k}" for k in range(120)], âge=30 + frame.index // 2)
    assert load_data(frame.assign(**{name: frame.index // 2})).description.patients == 120


def test_replicate_samples_are_averaged_but_other_tissues_raise(frame, load_data, tmp_path):
    samples = pd.DataFrame(
        {"PATIENT_ID": [*frame.patient] * 2, "SAMPLE_ID": [f"S{k}" for k in range(240)]}
    )
    values = np.random.default_rng(0).normal(size=(240, 3))
    pd.DataFrame(values.T, ["A", "B", "C"], samples.SAMPLE_ID).to_csv(tmp_path / "genes.csv")
    files = {"expression": tmp_path / "genes.csv", "samples": tmp_path / "samples.csv"}
    samples.to_csv(files["samples"], index=False)
    np.testing.assert_allclose(
        load_data(frame, **files).cohort.x[:, 3:], (values[:120] + values[120:]) / 2
    )
    samples.assign(TYPE=np.repeat(["Normal", "Primary"], 120)).to_csv(files["samples"], index=False)
    with pytest.raises(InputError, match=r"filter: {TYPE: Primary}"):
        load_data(frame, **files)
    data = load_data(frame, filter={"TYPE": "Primary"}, **files)
    np.testing.assert_allclose(data.cohort.x[:, 3:], values[120:])
