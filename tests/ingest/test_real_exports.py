"""Files in other languages and layouts give the cohort of the plain file."""

import numpy as np
import pandas as pd
import pytest

from survbench.config.loader import load_experiment
from survbench.errors import InputError
from survbench.ingest.proposal.config import propose_config
from survbench.ingest.study import load_experiment_data
from survbench.models.registry import supports_outcome
from tests.support.tables import build_intervals
from tests.support.warning_messages import format_notes


@pytest.fixture
def patients(frame):
    return frame.assign(patient="p" + frame.patient, time=(frame.time * 30).round() + 2)


@pytest.fixture
def load_proposed_cohort(tmp_path):
    def load(frame):
        frame.to_csv(tmp_path / "export.csv", index=False)
        proposal = propose_config(tmp_path / "export.csv", supports_outcome)
        (tmp_path / "export.yaml").write_text(proposal.text, encoding="utf-8")
        return load_experiment_data(load_experiment(tmp_path / "export.yaml")).cohort

    return load


def assert_same_outcome(cohort, patients):
    assert cohort.time.tolist() == patients.time.tolist()
    assert cohort.event.tolist() == (patients.event == 1).tolist()


def replace_outcome(patients, names, *columns):
    return patients.drop(columns=["time", "event"]).assign(**dict(zip(names, columns, strict=True)))


@pytest.mark.parametrize("placeholder", [np.nan, 0, -1])
@pytest.mark.parametrize(
    "names",
    [
        ("verstorben", "Tage_bis_Tod", "Nachbeobachtung_Tage"),
        ("fallecido", "días_muerte", "días_seguimiento"),
        ("status", "survival_days", "followup_days"),
    ],
)
def test_time_of_death_replaces_last_visit(names, placeholder, patients, load_proposed_cohort):
    time, is_dead = patients.time, patients.event == 1
    columns = patients.event, time.where(is_dead, placeholder), time.where(~is_dead, time // 2)
    assert_same_outcome(load_proposed_cohort(replace_outcome(patients, names, *columns)), patients)


def test_placeholder_times_raise(patients, load_data):
    export = patients.assign(
        time=patients.time * patients.event, followup=patients.time * (1 - patients.event)
    )
    with pytest.raises(InputError, match=r"time: {event: time, censored: followup}"):
        load_data(export)


@pytest.mark.parametrize(
    ("names", "date_format"),
    [
        (("verstorben", "Diagnosedatum", "Sterbedatum", "letzter_Kontakt"), "%d.%m.%Y"),
        (("décès", "date_inclusion", "date_décès", "dernières_nouvelles"), "%d/%m/%Y"),
        (("dead", "dx_date", "death_date", "last_date"), "%Y%m%d"),
    ],
)
def test_two_end_dates_are_found(names, date_format, patients, load_proposed_cohort):
    start = pd.Timestamp("2010-01-20") + pd.to_timedelta(patients.index.to_series(), "D")
    time, is_dead = pd.to_timedelta(patients.time, "D"), patients.event == 1
    dates = start, (start + time).where(is_dead), start + time.where(~is_dead, time / 2)
    texts = (column.dt.strftime(date_format) for column in dates)
    export = replace_outcome(patients, names, patients.event, *texts)
    assert_same_outcome(load_proposed_cohort(export), patients)


def test_unnamed_time_column_needs_a_decision(patients, tmp_path):
    export = patients[["time", "mg/dL", "event"]].rename(columns={"time": "x7"})
    export.to_csv(tmp_path / "export.csv", index=False)
    (decision,) = propose_config(tmp_path / "export.csv", supports_outcome).decisions
    assert "no name identifies the `time` column" in decision


@pytest.mark.parametrize(
    "names", [("day1", "day2"), ("t_entry", "t_exit"), ("age_in", "age_out"), ("from", "to")]
)
def test_entry_column_pairs_with_time_column(names, patients, load_proposed_cohort):
    columns = patients.event, patients.time // 2, patients.time
    cohort = load_proposed_cohort(replace_outcome(patients, ("died", *names), *columns))
    assert cohort.outcome.entry.tolist() == (patients.time // 2).tolist()


@pytest.mark.parametrize(
    "codes", [("lebend", "tot", "unbekannt"), ("0 - Alive", "1 - Dead", "9 - Unknown"), (0, 1, 9)]
)
def test_unknown_status_is_dropped(codes, patients, load_proposed_cohort):
    status = np.array(codes)[np.where(patients.index < 5, 2, patients.event)]
    assert_same_outcome(load_proposed_cohort(patients.assign(event=status)), patients[5:])


@pytest.mark.parametrize("name", ["survival", "event_free", "lebt"])
def test_indicator_of_no_event_is_ambiguous(name, patients, load_data):
    with pytest.raises(InputError, match="its name makes the coding ambiguous"):
        load_data(patients.rename(columns={"event": name}), event=name)


def test_patient_column_is_found_by_its_values(patients, load_proposed_cohort, load_data):
    patients = patients.rename(columns={"patient": "chart"})
    rows = pd.concat([patients.assign(drug="a"), patients.assign(drug="b")]).assign(id=range(240))
    assert_same_outcome(load_proposed_cohort(rows), patients)
    intervals = build_intervals(patients, cuts=(200,))
    assert_same_outcome(load_data(intervals, id=None, entry="entry").cohort, patients)
    with pytest.raises(InputError, match="rows of one patient"):
        load_data(rows.drop(columns=["chart", "id"]), id=None)


def test_matched_sets_are_not_patients(patients, load_data):
    first = patients.assign(matched_set="s" + patients.patient, event=patients.index % 12 == 0)
    second = first.assign(patient="q" + first.patient, event=False)
    assert load_data(pd.concat([first, second])).description.patients == 240


def test_test_file_with_other_levels(patients, load_data, tmp_path):
    training, external = patients[:80], patients[80:]
    path = tmp_path / "external.csv"
    external.assign(site=external.site.replace("None", "Oslo")).to_csv(path, index=False)
    assert "training lacks: Oslo" in " ".join(format_notes(load_data(training, test=path)))
    external.assign(site=external.site.str[0]).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"`site`: none of its values .* `replace: "):
        load_data(training, test=path)


@pytest.mark.parametrize("factor", [30, 0.1])
def test_event_column_on_another_scale_is_not_the_time(factor, patients, load_proposed_cohort):
    event_time = (patients.time * factor).where(patients.event == 1)
    columns = patients.event, patients.time, event_time
    export = replace_outcome(patients, ("dead", "followup_months", "time_to_death"), *columns)
    assert_same_outcome(load_proposed_cohort(export), patients)


def test_treatment_and_birth_dates_do_not_define_follow_up(
    patients, load_proposed_cohort, tmp_path
):
    start = pd.Timestamp("2010-01-20")
    columns = patients.event, start, start + pd.to_timedelta(patients.time, "D"), "2010-03-01"
    export = replace_outcome(patients, ("dead", "dx", "last_visit", "chemo_end"), *columns)
    assert_same_outcome(load_proposed_cohort(export), patients)
    export.drop(columns="chemo_end").rename(columns={"dx": "dob"}).to_csv(tmp_path / "dob.csv")
    (decision,) = propose_config(tmp_path / "dob.csv", supports_outcome).decisions
    assert "no name identifies the `start` column" in decision
