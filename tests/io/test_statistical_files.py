import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from survbench.errors import InputError
from survbench.io import limits
from survbench.io.dates import compute_days_between
from survbench.io.reader import read_table

FILES = Path(__file__).parent / "files"
LABELS = {"sex": {1: "male", 2: "female"}, "pain": {0: "none", 10: "worst", 77: "Not known"}}


@pytest.fixture
def coded_frame():
    return pd.DataFrame(
        {
            "id": ["007", "Zoë", "P3"],
            "sex": [1, 2, 1],
            "pain": [0, 4, 77],
            "age": [61.125, 555, 70],
            "start": [date(2020, 1, 31)] * 3,
            "end": [date(2020, 2, 2), date(2020, 3, 1), date(2020, 1, 31)],
        }
    )


def assert_common_columns(table):
    assert table.get_ids("id") == ["007", "Zoë", "P3"]
    assert compute_days_between(table, "start", "end", None).tolist() == [2, 30, 0]


def assert_labels_and_missing_codes(table):
    assert table.get_ids("sex") == ["male", "female", "male"]
    np.testing.assert_array_equal(table.get_numbers("pain"), [0, 4, np.nan])
    np.testing.assert_array_equal(table.get_numbers("age"), [61.125, np.nan, 70])


def test_spss_file(coded_frame, tmp_path):
    pyreadstat.write_sav(
        coded_frame.assign(stay=[36 * 3600, 0, 6 * 3600]),
        tmp_path / "a.sav",
        variable_value_labels=LABELS,
        missing_ranges={"age": [{"lo": 500, "hi": 600}]},
        variable_format={"stay": "TIME8"},
    )
    table = read_table(tmp_path / "a.sav")
    assert_common_columns(table)
    assert_labels_and_missing_codes(table)
    assert table.get_numbers("stay").tolist() == [1.5, 0, 0.25]


def test_stata_file(coded_frame, tmp_path):
    pyreadstat.write_dta(
        coded_frame.assign(age=[61.125, "b", 70]),
        tmp_path / "a.dta",
        variable_value_labels=LABELS,
        missing_user_values={"age": ["b"]},
    )
    table = read_table(tmp_path / "a.dta")
    assert_common_columns(table)
    assert_labels_and_missing_codes(table)


def test_sas_transport_file(coded_frame, tmp_path):
    pyreadstat.write_xport(coded_frame, tmp_path / "a.xpt")
    table = read_table(tmp_path / "a.xpt")
    assert_common_columns(table)
    assert table.get_numbers("age").tolist() == [61.125, 555, 70]


def test_r_data_frame():
    table = read_table(FILES / "cohort.rds")
    assert {name: table.get_ids(name) for name in ("rownames", "stage", "died", "sex")} == {
        "rownames": ["P1", "P2", "P3"],
        "stage": ["II", "", "I"],
        "died": ["True", "", "False"],
        "sex": ["male", "", "female"],
    }
    np.testing.assert_array_equal(table.get_numbers("age"), [61, np.nan, 70])
    np.testing.assert_array_equal(table.get_numbers("time"), [14, np.nan, 10.5])
    np.testing.assert_array_equal(
        compute_days_between(table, "start", "end", None), [2, np.nan, 10]
    )


def test_r_matrix():
    table = read_table(FILES / "matrix.rds")
    assert (table.names[1:], table.get_ids("rownames")) == (("P1", "P2", "P3"), ["TP53", "BCL2"])
    assert table.numbers[:, 1:].tolist() == [[0.5, 1.5, 2.5], [1, 2, 3]]


def test_cell_limit_is_checked_from_metadata(coded_frame, tmp_path, monkeypatch):
    pyreadstat.write_sav(coded_frame, tmp_path / "a.sav")
    read_sav = pyreadstat.read_sav
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    monkeypatch.setattr(
        pyreadstat, "read_sav", lambda path, metadataonly: read_sav(path, metadataonly=metadataonly)
    )
    with pytest.raises(InputError, match="more than 10 cells"):
        read_table(tmp_path / "a.sav")


def test_absent_extra_raises_with_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(InputError, match=r"survbench\[formats\]"):
        read_table(FILES / "cohort.rds")
