import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter

from survbench.report.characteristics import build_characteristic_rows, iter_characteristic_records
from survbench.report.cohort import format_cohort, summarize_cohort
from tests.support.tables import replace_cell


def test_description_statistics(frame, load_data):
    description = load_data(replace_cell(frame, 0, "site", "NA")).description
    for median, event in [("median_follow_up", 1 - frame.event), ("median_survival", frame.event)]:
        expected = KaplanMeierFitter().fit(frame.time, event).median_survival_time_
        assert getattr(description, median) == expected
    age, _, site = description.columns
    assert age.quartiles == tuple(frame["âge"].quantile([0.25, 0.5, 0.75]))
    assert (site.missing, site.counts) == (1, frame.site[1:].value_counts().to_dict())
    text = format_cohort(description)
    assert f"{description.median_follow_up:.4g} (reverse Kaplan-Meier)" in text
    assert f"Zürich: {site.counts['Zürich']} (" in text


def test_year_has_no_thousands_separator(frame, load_data):
    years = np.resize([1983, 1984, 1985], len(frame))
    text = format_cohort(load_data(frame.assign(year=years, cost=years * 10)).description)
    assert "1984 (1983 to 1985)" in text and "19,840 (19,830 to 19,850)" in text


def test_small_missing_fraction_is_not_rounded_to_zero(frame, load_data):
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 30))).add_prefix("g")
    genes.iloc[0, 0] = np.nan
    facts = dict(summarize_cohort(load_data(frame.join(genes)).description))
    assert facts["Missing values"] == "1 (<0.1%)"


def test_control_characters_in_levels_are_sanitized(frame, load_data):
    levels = np.resize(["\x1b[2Jred", "two\nlines"], len(frame))
    text = format_cohort(load_data(frame.assign(site=levels)).description)
    assert "\x1b" not in text and "two lines: 60" in text


def test_range_and_encoding_are_printed(frame, load_data):
    text = format_cohort(load_data(frame.to_csv(index=False).encode("utf-16")).description)
    assert f"{frame['âge'].min()} to {frame['âge'].max()}\n" in text
    assert "utf-16" in text.lower().replace("_", "-")


def test_incidence_matches_lifelines(frame, load_data):
    frame = frame.assign(event=frame.index % 3, time=frame.time + frame.index * 1e-5)
    keys = {"event_values": [1], "competing_values": [2], "censored_values": [0]}
    description = load_data(frame, **keys).description
    assert (description.events, description.competing_events) == (40, {"2": 40})
    assert len(description.incidence) == 3
    for cause in (1, 2):
        curve = AalenJohansenFitter().fit(frame.time, frame.event, cause).cumulative_density_
        for estimate in description.incidence:
            assert estimate.values[cause - 1] == pytest.approx(
                curve.loc[: estimate.time].iloc[-1, 0]
            )
    assert "Median event-free survival" in format_cohort(description)


def test_median_under_delayed_entry_matches_lifelines(frame, load_data):
    frame["entry"] = np.random.default_rng(0).uniform(0, 15, 120)
    frame = frame[frame.entry < frame.time]
    description = load_data(frame, entry="entry").description
    later = frame[frame.time > description.start_time]
    curve = KaplanMeierFitter().fit(
        later.time, later.event, entry=later.entry.clip(description.start_time)
    )
    assert description.median_survival == curve.median_survival_time_


def test_table_1_compares_development_and_validation_rows(frame, load_data):
    frame = frame.assign(split=np.repeat(["train", "test"], [80, 40]), sex=frame.index % 3 // 2)
    frame.loc[80:89, "sex"] = 1
    description = load_data(frame, "column").description
    rows = {label: cells for label, *cells in build_characteristic_rows(description)}
    assert rows["Patients"] == ["80", "40", ""]
    records = pd.DataFrame(iter_characteristic_records(description)).query("cohort == 'validation'")
    records = records.drop_duplicates("variable").set_index("variable")
    assert records.loc["âge", "median"] == frame["âge"][80:].median()
    for name, ddof in (("âge", 1), ("sex", 0)):
        first, second = frame[name][:80], frame[name][80:]
        std = np.sqrt((first.var(ddof=ddof) + second.var(ddof=ddof)) / 2)
        expected = abs(first.mean() - second.mean()) / std
        assert records.standardized_difference[name] == pytest.approx(expected)
    assert build_characteristic_rows(load_data(frame).description) == []
