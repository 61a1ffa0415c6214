import numpy as np
import pandas as pd
import pytest

from survbench.errors import InputError
from tests.support.tables import replace_cell
from tests.support.warning_messages import format_notes


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("time", "-3", "is a negative time"),
        ("time", "inf", "is infinite"),
        ("time", "soon", "is not a number"),
        ("event", "7", "is neither"),
        ("mg/dL", "pending", "is not a number"),
        ("mg/dL", "<0.1", "is not a number"),
        ("âge", "-Inf", "is infinite"),
    ],
)
def test_invalid_cell_error_gives_location(column, value, message, frame, load_data):
    with pytest.raises(InputError) as error:
        load_data(replace_cell(frame, 11, column, value))
    assert f"row 12 (line 13), column `{column}`: '{value}' {message}" in str(error.value)


def test_missing_tokens_keep_column_numeric(frame, load_data):
    for row, value in enumerate(["NA", "[Not Available]", ".", "", "-", "-99.0", "Unknown"]):
        frame = replace_cell(frame, row, "mg/dL", value)
    cohort = load_data(frame, missing=[-99, "unknown"]).cohort
    assert cohort.columns[1].levels == ()
    assert np.flatnonzero(np.isnan(cohort.x[:, 1])).tolist() == list(range(7))
    assert cohort.columns[1].missing == 7 / len(frame)


def test_missing_outcome_is_dropped_and_zero_time_kept(frame, load_data):
    frame = replace_cell(
        replace_cell(replace_cell(frame, 0, "time", 0), 1, "time", "NA"), 2, "event", ""
    )
    data = load_data(frame)
    assert data.description.dropped == {"no time or status": 2}
    assert format_notes(data) == ("Dropped 2 rows: no time or status.",)
    assert (len(data.cohort), data.cohort.time[0]) == (len(frame) - 2, 0)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["Male", "MALE ", "female"], ("female", "MALE")),
        (["Aa", "AA", "aa"], ("AA", "Aa", "aa")),
        (["+", "-"], ("+", "-")),
        (["10", "2", "2.0", "4ER+"], ("2", "10", "4ER+")),
        (["caf\u00e9", "cafe\u0301"], ("cafe\u0301",)),
    ],
)
def test_level_normalization(values, levels, frame, load_data):
    cohort = load_data(frame.assign(site=np.resize(values, len(frame)))).cohort
    assert cohort.columns[2].levels == levels
    assert not np.isnan(cohort.x).any()


def test_column_selection_and_roles(frame, load_data):
    frame = frame.assign(
        arm=np.resize([1, 0, np.nan], len(frame)), NA=np.resize([3, 5], len(frame))
    )
    data = load_data(frame, features=["NA"], categorical=["NA"], clinical=["âge"], treatment="arm")
    assert [(c.name, c.role, c.levels) for c in data.cohort.columns] == [
        ("âge", "clinical", ()),
        ("arm", "treatment", ("0", "1")),
        ("NA", "gene", ("3", "5")),
    ]
    assert data.description.dropped == {"no treatment": 40}
    with pytest.raises(InputError, match="no column `sight`, which `exclude` names"):
        load_data(frame, exclude=["sight"])


def test_too_many_levels_raises(frame, load_data):
    frame = frame.assign(site=[f"ward {k}" for k in range(120)])
    with pytest.raises(InputError, match="`site`: 120 distinct values"):
        load_data(frame, categorical=["site"])


def replace_time_with_dates(frame, date_format):
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(frame["âge"] * 11, "D")
    end = start + pd.to_timedelta(frame.time.round() * 10, "D")
    return frame.drop(columns="time").assign(
        a=start.dt.strftime(date_format), b=end.dt.strftime(date_format)
    )


@pytest.mark.parametrize(
    "date_format",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d"],
)
def test_date_formats_convert_to_days(date_format, frame, load_data):
    data = load_data(replace_time_with_dates(frame, date_format), time=None, start="a", end="b")
    assert data.cohort.time.tolist() == (frame.time.round() * 10).tolist()
    assert len(data.cohort.columns) == 3


def test_native_excel_and_parquet_dates(frame, load_data, tmp_path):
    table = replace_time_with_dates(frame, "%Y-%m-%d").astype(
        {"a": "datetime64[s]", "b": "datetime64[s]"}
    )
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        data = load_data(tmp_path / name, time=None, start="a", end="b")
        assert data.cohort.time.tolist() == (frame.time.round() * 10).tolist()


def test_ambiguous_dates_require_date_order(frame, load_data):
    frame = frame.drop(columns="time").assign(a="01/02/2020", b="01/03/2020")
    options = {"time": None, "start": "a", "end": "b"}
    with pytest.raises(InputError, match="date_order"):
        load_data(frame, **options)
    assert load_data(frame, date_order="dmy", **options).cohort.time[0] == 29
    assert load_data(frame, date_order="mdy", **options).cohort.time[0] == 1
    with pytest.raises(InputError, match=r"row 5 .* is before its `a`"):
        load_data(replace_cell(frame, 4, "b", "2019-01-01"), date_order="dmy", **options)


@pytest.mark.parametrize(
    ("named", "numeric", "order"),
    [
        (("05-Jan-70", "05-Feb-99"), ("05/01/70", "05/02/99"), "dmy"),
        (("Jan 5, 1999", "Feb 5, 68"), ("01/05/1999", "02/05/68"), "mdy"),
        (("20-Jan-05", "21-Jan-05"), ("20/01/05", "21/01/05"), "ymd"),
        (("05JAN2020", "1st September 2020 10:30"), ("05/01/2020", "01/09/2020"), "dmy"),
    ],
)
def test_named_month_matches_numeric_date(frame, load_data, named, numeric, order):
    def compute_days(dates):
        table = frame.drop(columns="time").assign(a=dates[0], b=dates[1])
        return load_data(table, time=None, start="a", end="b", date_order=order).cohort.time[0]

    assert compute_days(named) == compute_days(numeric)


def test_data_hash_depends_on_content_not_format(frame, load_data):
    data = load_data(frame)
    assert load_data(frame.to_csv(sep=";", index=False).encode()).data_hash == data.data_hash
    assert load_data(replace_cell(frame, 9, "mg/dL", 1.5)).data_hash != data.data_hash
    assert load_data(frame, clinical=["âge"]).data_hash != data.data_hash
    assert load_data(frame[::-1], exclude=["site"]).outcome_hash == data.outcome_hash


def test_similar_levels_warn(frame, load_data):
    levels = ["Oslo", "Oslo.", "ER+", "ER-", "T1.1", "T11"]
    notes = format_notes(load_data(frame.assign(site=np.resize(levels, len(frame)))))
    (note,) = (note for note in notes if "use one spelling" in note)
    assert "`site` has the levels `Oslo`, `Oslo.`, which" in note
