import re

import numpy as np
import pandas as pd
import pytest
import yaml

from survbench.errors import InputError
from survbench.ingest.columns.levels import encode_levels, find_levels
from survbench.ingest.proposal.value_suggestions import suggest_value_keys
from survbench.io.reader import read_table

AGES = np.resize(np.arange(35, 87), 117).tolist()
MARKERS = [age / 16 for age in AGES]


def get_suggested_keys(frame):
    keys = {}
    for key, column, value, _ in suggest_value_keys(read_table(frame), ["patient", "event"]):
        keys.setdefault(key, {})[column] = value
    return keys


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([*AGES, ">89", "90+", "<18"], [*AGES, 90, 90, 17]),
        ([*MARKERS, "<0.1", "> 10", "n.d."], [*MARKERS, 0.05, 10, np.nan]),
        ([*AGES, -9, 999, "no"], [*AGES, np.nan, np.nan, np.nan]),
        (
            [*(f"{age} years" for age in AGES), "1 year", "6 months", "90+ years"],
            [*AGES, 1, 0.5, 90],
        ),
        ([*(f"{age}mm" for age in AGES), "999mm", "3", "Unknown"], [*AGES, np.nan, 3, np.nan]),
    ],
    ids=["bounds", "detection limit", "codes", "time units", "unit and code"],
)
def test_unreadable_column_raises_and_suggestion_fixes_it(cells, expected, frame, load_data):
    frame = frame.assign(x=cells)
    with pytest.raises(InputError, match=r"column `x`.*`(missing|replace): \{x: "):
        load_data(frame, keep=["x"])
    keys = get_suggested_keys(frame)
    assert {column for columns in keys.values() for column in columns} == {"x"}
    np.testing.assert_array_equal(load_data(frame, **keys).cohort.x[:, -1], expected)


@pytest.mark.parametrize(
    "values",
    [
        ["10 mg", "20 mg", "40 mg"],
        ["<50", "50-69", "70+"],
        ["0", "1+", "2+", "3+"],
        ["yes", "no", "unknown"],
        [f"{k}{letter}" for k in range(1, 7) for letter in "ABC"],
    ],
)
def test_categories_get_no_suggestion(values, frame):
    assert get_suggested_keys(frame.assign(x=np.resize(values, len(frame)))) == {}


@pytest.mark.parametrize("key", ["missing", "valid_values"])
@pytest.mark.parametrize(("column", "code"), [("âge", 999), ("end", "9999-12-31")])
def test_either_key_in_sentinel_error_resolves_it(key, column, code, frame, load_data):
    end = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.time.round(), "D")
    frame = frame.drop(columns="time").assign(start="2020-01-01", end=end.astype(str))
    frame.loc[:1, column] = code
    assert get_suggested_keys(frame) == {"missing": {column: [code]}}
    options = {"time": None, "start": "start", "end": "end"}
    with pytest.raises(InputError, match=f"row 1 .*column `{column}`") as error:
        load_data(frame, **options)
    keys = yaml.load(re.search(f"`({key}: .*?)`", str(error.value))[1], yaml.BaseLoader)
    cohort = load_data(frame, **options, **keys).cohort
    values = cohort.time if column == "end" else cohort.x[:, 0]
    assert np.sum(values >= 999) == (2 if key == "valid_values" else 0)


def test_sentinel_in_test_file_raises(frame, load_data, tmp_path):
    frame[60:].assign(âge=[-9, *frame["âge"][61:]]).to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(InputError, match=r"test\.csv.*'-9' looks like a code"):
        load_data(frame[:60], test=tmp_path / "test.csv")


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (["F", "f", "M", "m"], [0, 0, 1, 1]),
        (["II", "ii", "IIIa", "IIIA"], [0, 0, 1, 1]),
        (["AA", "Aa", "aa"], [0, 1, 2]),
    ],
)
def test_letter_case_separates_only_genotypes(cells, codes):
    table = read_table(pd.DataFrame({"x": cells}))
    levels = find_levels(table, "x", np.arange(len(cells)))
    assert encode_levels(table, "x", levels).tolist() == codes


def test_stored_levels_that_differ_in_case_stay_distinct():
    table = read_table(pd.DataFrame({"x": ["f", "F"]}))
    assert encode_levels(table, "x", ("F", "f")).tolist() == [1, 0]
