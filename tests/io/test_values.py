import numpy as np
import openpyxl
import pandas as pd
import pytest

from survbench.config.dataset import DatasetConfig
from survbench.errors import InputError
from survbench.ingest.columns.numeric import read_numeric_column
from survbench.io import blocks
from survbench.io.dates import compute_days_between
from survbench.io.reader import read_table


@pytest.fixture
def read_columns(tmp_path):
    """Write `columns` (lists of text), and read them as `path` or, if `is_new`, another file."""

    def read(columns, delimiter=";", is_new=False, **keys):
        path = tmp_path / "table.csv"
        pd.DataFrame(columns).assign(row="r").to_csv(path, sep=delimiter, index=False)
        training_path = tmp_path / "training.csv" if is_new else path
        return read_table(path, DatasetConfig(path=training_path, time="t", event="e", **keys))

    return read


THREE_DECIMALS = ["4.561", "5.136", "3.726", "2.100"]
EXPECTED_DECIMALS = [4.561, 5.136, 3.726, 2.1]
THREE_COMMA_DECIMALS = [text.replace(".", ",") for text in THREE_DECIMALS]
DECIMAL_COMMAS = ["1,2", "0,5", "3", "2,25"]


@pytest.mark.parametrize(
    ("cells", "other_cells", "options", "expected"),
    [
        (THREE_DECIMALS, ["1,2", "4", "1,2,3", "5"], {"delimiter": ","}, EXPECTED_DECIMALS),
        (THREE_DECIMALS, DECIMAL_COMMAS, {"delimiter": "\t", "exclude": ["y"]}, EXPECTED_DECIMALS),
        (THREE_COMMA_DECIMALS, DECIMAL_COMMAS, {}, EXPECTED_DECIMALS),
        (["4.561", "0.5", "7", "12.125"], DECIMAL_COMMAS, {}, [4.561, 0.5, 7, 12.125]),
        (["6", "582", "39", "1.533"], "a", {}, [6, 582, 39, 1533]),
        (["6", "582", "39", "1,533"], "a", {"delimiter": "\t"}, [6, 582, 39, 1533]),
        (["1.234,5", "1 234,5", "2.000", "\u22123,5"], "a", {}, [1234.5, 1234.5, 2000, -3.5]),
        (["1,234.5", "1'234", "2,000", "1,23,456"], "a", {}, [1234.5, 1234, 2000, 123456]),
        (["1.5", "2,5", "45%", "4,5 %"], "a", {}, [1.5, 2.5, 45, 4.5]),
        (THREE_DECIMALS, "a", {"decimal": ","}, [4561, 5136, 3726, 2100]),
        (["0.05", "3.165"], "a", {"decimal": ","}, [0.05, 3.165]),
        (
            THREE_DECIMALS,
            "a",
            {"decimal": ",", "is_new": True, "delimiter": ","},
            EXPECTED_DECIMALS,
        ),
        (THREE_COMMA_DECIMALS, "a", {"decimal": ",", "is_new": True}, EXPECTED_DECIMALS),
        ([".a", "2", ".B", "#NULL!"], "a", {}, [np.nan, 2, np.nan, np.nan]),
        (["2 days", "1 day, 6:00:00", "36:00:00", "P1DT12H"], "a", {}, [2, 1.25, 1.5, 1.5]),
    ],
)
def test_column_is_read_on_its_own_evidence(cells, other_cells, options, expected, read_columns):
    table = read_columns({"x": cells, "y": other_cells}, **options)
    np.testing.assert_array_equal(read_numeric_column(table, "x"), expected)


@pytest.mark.parametrize(
    ("cells", "other_cells"),
    [(THREE_COMMA_DECIMALS, "a"), (THREE_DECIMALS, DECIMAL_COMMAS), (["1.533", "0.5", "0,5"], "a")],
)
def test_ambiguous_column_raises_only_when_used(cells, other_cells, read_columns):
    table = read_columns({"x": cells, "y": other_cells, "z": "1"})
    assert read_numeric_column(table, "z").tolist() == [1] * len(cells)
    with pytest.raises(InputError, match=r"line 2\), column `x`.*`decimal: "):
        read_numeric_column(table, "x")


@pytest.mark.parametrize("block_size", [3000, blocks.BLOCK_CHARACTERS])
@pytest.mark.parametrize(
    ("format_cell", "scale"),
    [
        ("{:.3f}".format, 1000),
        (lambda value: f"{value:g}".replace(".", ","), 1000),
        ("{:,.0f}".format, 1),
        (lambda value: f"{value:,.0f}".replace(",", "."), 1),
    ],
)
def test_wide_table_number_formats(format_cell, scale, block_size, read_columns, monkeypatch):
    values = np.random.default_rng(0).integers(1, 2000, (40, 130)) / scale
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", block_size)
    table = read_columns({f"g{j}": list(map(format_cell, c)) for j, c in enumerate(values.T)})
    np.testing.assert_array_equal(table.numbers[:, :-1], values)


def test_list_column_does_not_change_wide_table(read_columns):
    columns = {f"g{j}": THREE_DECIMALS for j in range(120)} | {"nodes": DECIMAL_COMMAS}
    assert read_columns(columns, "\t").get_numbers("g110").tolist() == EXPECTED_DECIMALS


def test_minutes_are_a_duration_only_in_the_time_column(read_columns):
    table = read_columns({"t": ["1:30", "12:00"], "titre": ["1:40", "1:20"]})
    assert table.get_numbers("t").tolist() == [1.5 / 24, 0.5]
    assert table.is_non_numeric("titre").all()


@pytest.mark.parametrize("is_new", [False, True])
def test_keys_apply_to_their_column_only(is_new, read_columns):
    cells = ["99.0", "No", ">89", "64 Years", "NA", "<0,1"]
    table = read_columns(
        {"x": cells, "y": cells},
        is_new=is_new,
        missing={"x": [99, "no"]},
        valid_values={"y": ["NA"]},
        replace={"x": {">89": 90, "* years": "*", "<0,1": 1.125}},
    )
    np.testing.assert_array_equal(table.get_numbers("x"), [np.nan, np.nan, 90, 64, np.nan, 1.125])
    assert table.is_missing("x").tolist() == [True, True, False, False, True, False]
    assert table.get_ids("y") == cells


def test_keys_apply_to_typed_columns_in_any_letter_case(tmp_path):
    keys = {"missing": {"nodes": [99]}, "replace": {"age": {200: 20.125}}}
    dataset = DatasetConfig(path=tmp_path / "training.csv", time="t", event="e", **keys)
    table = read_table(pd.DataFrame({"NODES": [99, 2], "age": [4.561, 200]}), dataset)
    np.testing.assert_array_equal(table.numbers, [[np.nan, 4.561], [2, 20.125]])


def test_misspelt_column_under_missing_raises(frame, load_data):
    with pytest.raises(InputError, match=r"no column `sight`, which `missing` names.*site"):
        load_data(frame, missing={"sight": [99]})


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("2020-06-25 16:00:00", "2020-06-26 04:30:00", 12.5),
        ("6/25/2020 12:15 AM", "6/25/2020 1:15 PM", 13),
        ("25JUN2020:16:00:00", "25JUN2020:17:00:00", 1),
        ("2020-03-28T12:00:00+01:00", "2020-03-29T12:00:00+02:00", 23),
        ("2020-03-28T00:00:00+01:00", "2020-03-30T00:00:00+02:00", 48),
        ("2020-06-25 16:00:00", "2020-06-25", 0),
        ("44007.25", "44008.5", 30),
    ],
)
def test_time_of_day_is_used_if_both_columns_have_it(start, end, hours, read_columns):
    table = read_columns({"a": [start], "b": [end]})
    assert compute_days_between(table, "a", "b", None).tolist() == [hours / 24]


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".csv"])
def test_duration_column_is_read_in_days(suffix, tmp_path):
    durations = pd.to_timedelta([593 * 24, 36, None], "h")
    frame, path = pd.DataFrame({"time": durations, "event": 1}), tmp_path / f"a{suffix}"
    getattr(frame, {".xlsx": "to_excel"}.get(suffix, f"to_{suffix[1:]}"))(path, index=False)
    for source in (path, frame):
        np.testing.assert_array_equal(read_table(source).get_numbers("time"), [593, 1.5, np.nan])


def test_workbook_gives_displayed_values_of_first_visible_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["old"])
    workbook.active.sheet_state = "hidden"
    sheet = workbook.create_sheet()
    for row in [("ki67", "literal", "marker", "bmi"), (0.07, 45, 4.561, "34,1"), (0.5, 3, 582)]:
        sheet.append(row)
    for row in (2, 3):
        sheet.cell(row, 1).number_format, sheet.cell(row, 2).number_format = "0%", '0"%"'
    workbook.active = sheet
    workbook.save(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(
        read_table(tmp_path / "a.xlsx").numbers, [[7, 45, 4.561, 34.1], [50, 3, 582, np.nan]]
    )


@pytest.mark.parametrize(
    ("extra_rows", "row_count"),
    [
        ("barcode,age_at_diagnosis,days,vital\nCDE_ID:1,CDE_ID:2,CDE_ID:3,CDE_ID:5\n", 2),
        (",years,days,\n", 2),
        ("P0,unknown,NA,Dead\n", 3),
        ("P0,unknown,lost,Dead\n", 3),
    ],
)
def test_label_rows_below_header_are_skipped(extra_rows, row_count, tmp_path):
    (tmp_path / "a.csv").write_text(f"id,age,time,status\n{extra_rows}P1,6,9,Dead\nP2,7,8,Alive\n")
    table = read_table(tmp_path / "a.csv")
    assert (table.names, len(table)) == (("id", "age", "time", "status"), row_count)


def test_sparse_and_multi_index_frames():
    index = pd.MultiIndex.from_arrays([["P1", "P2"], [3, 4]], names=["id", "visit"])
    columns = pd.MultiIndex.from_tuples([("time", ""), ("lab", "crp")])
    frame = pd.DataFrame([[5.0, 0.0], [np.nan, 2.0]], index, columns)
    table = read_table(frame.astype(pd.SparseDtype(float, 0.0)))
    assert table.names == ("id", "visit", "time", "lab crp")
    assert table.get_ids("id") == ["P1", "P2"]
    np.testing.assert_array_equal(table.numbers[:, 1:], [[3, 5, 0], [4, np.nan, 2]])
