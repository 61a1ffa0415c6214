"""Users have files of each format. If a test here fails, fix the code and keep the fixtures.

Only numbers are compared, by key, so new keys, new rows and reworded text all pass.
"""

import gzip
import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survbench
from survbench.store.file import read_results

DIRECTORY = Path(__file__).parent
FIXTURES = (
    *("format-1", "format-1-tuned", "format-1-simulated"),
    *("format-2", "format-2-tuned", "format-2-simulated", "format-2-outcomes"),
)
FORMATS = ("text", "markdown", "csv", "latex", "json", "html")
FORMAT_PAGE = DIRECTORY.parents[1] / "docs" / "results-format.md"
ROW_KEYS = (
    *("model", "reference", "metric", "time", "split", "gene", "column", "name", "arm"),
    *("fit", "diagnostic", "number"),
)
"""The columns that identify a row of a report table."""
CROSSING_TYPES = ("rsf", "bagging", "cforest", "cph-tree", "weibull-tree", "aft-tree", "ensemble")
"""Model types whose curves can cross. Format 1's AUC ranked them by one constant risk."""


@cache
def load_fixture(name):
    return survbench.load(DIRECTORY / f"{name}.h5")


@cache
def load_snapshot(name):
    return json.loads(gzip.decompress((DIRECTORY / f"{name}.json.gz").read_bytes()))


FIXTURE_MODELS = [(name, model) for name in FIXTURES for model in load_snapshot(name)["predict"]]


def is_number(value):
    return isinstance(value, int | float)


def get_row_key(row, columns):
    values = (row.get(column) for column in columns)
    return tuple(f"{value:.9g}" if is_number(value) else value for value in values)


def find_differences(actual, expected, path):
    """Yield the path of each number in the JSON value `expected` that `actual` does not match."""
    if is_number(expected):
        if not is_number(actual) or actual != pytest.approx(expected, rel=1e-6, abs=1e-9):
            yield f"{path}: expected {expected}, got {actual}"
    elif isinstance(expected, dict):
        for key, value in expected.items():
            yield from find_differences((actual or {}).get(key), value, f"{path}.{key}")
    elif isinstance(expected, list) and expected and isinstance(expected[0], dict):
        columns = [column for column in ROW_KEYS if column in expected[0]]
        actual_rows = {}
        for row in actual or ():
            actual_rows.setdefault(get_row_key(row, columns), []).append(row)
        for row in expected:  # Rows with equal keys, such as calibration groups, match in order.
            key = get_row_key(row, columns)
            matches = actual_rows.get(key)
            yield from find_differences(matches.pop(0) if matches else None, row, f"{path}{key}")
    elif isinstance(expected, list):
        actual_items = dict(enumerate(actual or ()))
        for index, value in enumerate(expected):
            yield from find_differences(actual_items.get(index), value, f"{path}[{index}]")


def drop_crossing_auc(name):
    """Return the snapshot's report without the AUC rows of models whose curves can cross."""
    if not name.startswith("format-1"):
        return load_snapshot(name)["report"]
    models = read_results(DIRECTORY / f"{name}.h5").config.models
    labels = [label for label, entry in models.items() if entry.type in CROSSING_TYPES]

    def is_exempt(row):
        return (
            isinstance(row, dict)
            and row.get("metric") == "auc"
            and (row.get("model") in labels or row.get("reference") in labels)
        )

    def drop_adjusted_p_value(row):
        """Holm's adjustment depends on the p-values of the exempt models."""
        is_affected = labels and isinstance(row, dict) and row.get("metric") == "auc"
        return row | {"p_adjusted": None} if is_affected else row

    return {
        key: [drop_adjusted_p_value(row) for row in value if not is_exempt(row)]
        if isinstance(value, list)
        else value
        for key, value in load_snapshot(name)["report"].items()
    }


def assert_numeric_columns_match(actual, expected_columns, **tolerance):
    expected = pd.DataFrame(expected_columns).select_dtypes(["number", "bool"])
    assert "risk" in expected
    np.testing.assert_allclose(
        actual[expected.columns].astype(float), expected.astype(float), **tolerance
    )


def test_find_differences_ignores_only_additions_and_text():
    expected = {"metrics": [{"model": "cox", "estimate": 0.7, "reason": "old text"}]}
    rows = [{"model": "new", "estimate": 0.1}, {"model": "cox", "estimate": 0.7, "new": 1}]
    assert not list(find_differences({"metrics": rows}, expected, "report"))
    for changed in ({}, {"metrics": rows[:1]}, {"metrics": [{"model": "cox", "estimate": 0.71}]}):
        assert len(list(find_differences(changed, expected, "report"))) == 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", [*FIXTURES[:3], "format-2-outcomes"])
def test_report_renders(name, format):
    file = load_fixture(name)
    report = file.report(format)
    assert all(model in report for model in file.models)


@pytest.mark.parametrize("name", FIXTURES)
def test_report_numbers_match_snapshot(name):
    report = json.loads(load_fixture(name).report("json"))
    differences = list(find_differences(report, drop_crossing_auc(name), "report"))
    assert not differences, "\n".join(differences[:20])


@pytest.mark.parametrize(("name", "model"), FIXTURE_MODELS)
def test_held_out_predictions_match_snapshot(name, model):
    expected = load_snapshot(name)["held_out"][model]
    assert_numeric_columns_match(load_fixture(name).held_out(model), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("name", "model"), FIXTURE_MODELS)
def test_new_patient_predictions_match_snapshot(name, model):
    snapshot = load_snapshot(name)
    patients = pd.DataFrame(snapshot["patients"])
    actual = load_fixture(name).predict(patients, model, snapshot["times"])
    # Networks and trees predict in float32, whose rounding depends on the CPU.
    assert_numeric_columns_match(actual, snapshot["predict"][model], rtol=1e-4, atol=1e-5)


def test_predictions_match_values_at_time_of_writing():
    file, columns = load_fixture("format-1"), ["risk", "survival_12"]
    for model, expected in pd.read_csv(DIRECTORY / "format-1.csv").groupby("model"):
        actual = file.predict(expected, model, [12])
        np.testing.assert_allclose(actual[columns], expected[columns], 1e-4, 1e-5, err_msg=model)


def test_documented_h5py_example_reads_fixture():
    file = load_fixture("format-1")
    code, namespace = re.search(r"```python\n(.*?)```", FORMAT_PAGE.read_text(), re.S)[1], {}
    exec(code.replace('"results/metabric.h5"', repr(str(file.path))), namespace)
    expected = file.held_out("cox")
    for name in ("risk", "time", "event"):
        np.testing.assert_array_equal(namespace[name], expected[name])
