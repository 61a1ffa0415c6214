import csv
import gzip
import io

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survbench.errors import InputError
from survbench.io import blocks, limits
from survbench.io.reader import read_table

BINARY_SUFFIXES = (".sav", ".dta", ".sas7bdat", ".xpt", ".rds", ".h5ad")
deterministic_settings = settings(derandomize=True, deadline=None, database=None, max_examples=120)


def to_csv_text(frame, **options):
    return frame.to_csv(**{"index": False} | options)


CSV_DIALECTS = {
    "tab": lambda f: to_csv_text(f, sep="\t").encode(),
    "semicolon": lambda f: to_csv_text(f, sep=";").encode(),
    "spaces": lambda f: to_csv_text(f, sep=" ").encode(),
    "decimal comma": lambda f: to_csv_text(f, sep=";", decimal=",").encode(),
    "quoted decimal comma": lambda f: to_csv_text(f, decimal=",").encode(),
    "thousands": lambda f: to_csv_text(f, float_format="{:,.2f}".format).encode(),
    "all quoted": lambda f: to_csv_text(f, quoting=csv.QUOTE_ALL).encode(),
    "bom": lambda f: to_csv_text(f).encode("utf-8-sig"),
    "windows": lambda f: to_csv_text(f, lineterminator="\r\n").encode("cp1252"),
    "utf-16": lambda f: to_csv_text(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "titles": lambda f: ("Our cohort\nExported 2024, version 2\n\n" + to_csv_text(f)).encode(),
    "padded title": lambda f: ("Our cohort;;;;;\n;;;;;\n" + to_csv_text(f, sep=";")).encode(),
    "cbioportal": lambda f: (
        "#A\tB\tC\tD\tE\tF\n#1\t1\t1\t1\t1\t1\n" + to_csv_text(f, sep="\t")
    ).encode(),
    "hash header": lambda f: ("# made by hand\n#" + to_csv_text(f)).encode(),
    "empty rows": lambda f: to_csv_text(f).replace("\n", "\n\n,,,,,\n").encode(),
    "empty columns": lambda f: to_csv_text(f).replace("\n", ",,\n").encode(),
    "total row": lambda f: (to_csv_text(f) + f"Total,,,,,{f.event.sum()}\n").encode(),
    "footnote": lambda f: (to_csv_text(f) + "Source: our registry, first export\n").encode(),
    "repeated header": lambda f: (to_csv_text(f[:50]) + to_csv_text(f[50:])).encode(),
    "declared delimiter": lambda f: ("sep=;\n" + to_csv_text(f, sep=";")).encode(),
    "padded cells": lambda f: to_csv_text(f).replace(",", " , ").encode(),
}


def assert_data_matches_frame(data, frame):
    cohort = data.cohort
    assert [column.name for column in cohort.columns] == ["âge", "mg/dL", "site"]
    assert cohort.x[:, :2].tolist() == frame[["âge", "mg/dL"]].to_numpy().tolist()
    assert [cohort.columns[2].levels[int(k)] for k in cohort.x[:, 2]] == frame.site.tolist()
    assert cohort.time.tolist() == frame.time.tolist()
    assert cohort.event.tolist() == frame.event.tolist()
    assert list(data.ids) == frame.patient.tolist()
    assert data.notes == ()


@pytest.mark.parametrize("block_size", [500, blocks.BLOCK_CHARACTERS])
@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_csv_dialects_give_same_cohort(dialect, block_size, frame, load_data, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", block_size)
    assert_data_matches_frame(load_data(CSV_DIALECTS[dialect](frame)), frame)


@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_header_detection_without_config(dialect, frame, tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV_DIALECTS[dialect](frame))
    table = read_table(tmp_path / "a.csv")
    assert table.names[1:] == tuple(frame.columns[1:])
    assert table.get_numbers("time").tolist() == frame.time.tolist()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet"])
def test_file_formats_give_same_cohort(name, frame, load_data, tmp_path):
    writers = {"gz": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}
    writers[name.split(".")[-1]](tmp_path / name, index=False)
    assert_data_matches_frame(load_data(tmp_path / name), frame)


def test_sheet_selection_by_name(frame, load_data, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        frame.head(3).to_excel(workbook, sheet_name="notes")
        frame.to_excel(workbook, sheet_name="data", index=False, startrow=2)
    assert_data_matches_frame(load_data(tmp_path / "a.xlsx", sheet="data"), frame)


def test_sheet_of_notes_is_skipped(frame, load_data, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.Series(["Exported in May"]).to_excel(workbook, sheet_name="notes", index=False)
        frame.to_excel(workbook, sheet_name="data", index=False)
    assert_data_matches_frame(load_data(tmp_path / "a.xlsx"), frame)


def test_r_row_names_do_not_shift_columns(frame, load_data):
    data = load_data(to_csv_text(frame, sep="\t", index=True, index_label=False).encode())
    assert data.cohort.time.tolist() == frame.time.tolist()
    assert data.description.left_out == {"column 1": "it is a row number"}


def test_deepsurv_layout(load_data, tmp_path):
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for group, size in {"train": 40, "valid": 10, "test": 20}.items():
            file[f"{group}/x"], file[f"{group}/t"] = rng.normal(size=(size, 3)), rng.random(size)
            file[f"{group}/e"], file[f"{group}/hr"] = np.arange(size) % 2, np.full(size, size)
    data = load_data(tmp_path / "a.h5", time="t", event="e", id=None)
    assert data.cohort.x.shape == (70, 3)
    assert data.true_risk[data.splits[0].test].tolist() == [20] * 20
    assert (len(data.final_split.train), len(data.final_split.valid)) == (40, 10)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"a,b\n", "no rows"),
        ("a.csv", b"a,b\n1,2\n1,2\n3,4,5\n", "line 4: 3 cells under a header of 2"),
        ("a.csv", b'a,b\n1,2\n1,"x\n3,y\n4,z\n', "quote is never closed"),
        ("a.csv", b"a,b,c\n1,2,3\n4,5\n", "line 3: 2 cells under a header of 3"),
        ("a.csv.gz", gzip.compress(b"a,b\n" * 999)[:30], "cannot be read"),
        ("a.xlsx", b"a,b\n", "cannot be read"),
        ("a.parquet", b"a,b\n", "cannot be read"),
        ("a.h5", b"a,b\n", "cannot be read"),
        *((f"a{suffix}", b"a,b\n" * 99, "cannot be read") for suffix in BINARY_SUFFIXES),
        ("a.xls", b"", "Save the table as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_names_file(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(tmp_path / name)


def test_cell_limit_raises(frame, load_data, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="more than 100 cells"):
        load_data(frame)


def test_non_numeric_cell_in_later_block_raises(frame, load_data, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 20_000)
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(len(frame), 150))).add_prefix("g")
    genes.loc[3, "g70"] = np.nan
    data = load_data(frame.join(genes))
    np.testing.assert_array_equal(data.cohort.x[:, 3:], genes)
    genes = genes.astype({"g99": object})
    genes.loc[100, "g99"] = "failed"
    with pytest.raises(InputError, match=r"row 101 \(line 102\), column `g99`: 'failed'"):
        load_data(frame.join(genes))


text_cells = st.text("abé ,;\t\"'=<#", min_size=1, max_size=5).map(lambda word: f"w{word}w")
numeric_cells = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@deterministic_settings
@given(
    st.lists(st.tuples(text_cells, numeric_cells, st.integers(0, 999)), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_csv_round_trip(tmp_path_factory, cells, delimiter, encoding):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("name", "x", "k"), *cells])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(buffer.getvalue().encode(encoding))
    table = read_table(path)
    assert table.get_text("name").tolist() == [row[0] for row in cells]
    np.testing.assert_array_equal(table.numbers[:, 1:], np.array([r[1:] for r in cells], float))


@deterministic_settings
@given(st.text('a1.,;\t "#\n\r\0é', max_size=40).map(str.encode) | st.binary(max_size=30))
def test_arbitrary_bytes_parse_or_raise_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes(content)
    try:
        table = read_table(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert table.numbers.shape == (len(table.lines), len(set(table.names)))


@pytest.mark.parametrize("column_count", [15_000, 20_000, 30_000])
@pytest.mark.parametrize("options", [{}, {"sep": "\t"}, {"quoting": csv.QUOTE_NONNUMERIC}])
def test_transcriptome_width_rows(column_count, options, load_data):
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.uniform(1, 9, (12, column_count)).round(5)).add_prefix("gene")
    outcome = pd.DataFrame({"patient": list("abcdefghijkl"), "time": range(1, 13), "event": 1})
    cohort = load_data(to_csv_text(outcome.join(genes), **options).encode()).cohort
    np.testing.assert_allclose(cohort.x, genes, rtol=1e-6)
