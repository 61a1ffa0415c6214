import numpy as np
import pandas as pd
import pytest

from survbench.config.loader import load_experiment
from survbench.errors import InputError
from survbench.ingest.proposal.config import propose_config
from survbench.ingest.study import load_experiment_data
from survbench.models.registry import supports_outcome
from tests.support.tables import build_intervals


@pytest.fixture
def propose_experiment(tmp_path):
    def write_and_load(frame, edit=str):
        frame.to_csv(tmp_path / "my: #1.csv", index=False)
        text = edit(propose_config(tmp_path / "my: #1.csv", supports_outcome).text)
        (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
        return load_experiment(tmp_path / "config.yaml")

    return write_and_load


@pytest.mark.parametrize(
    "names",
    [
        ("PATIENT_ID", "OS_MONTHS", "OS_STATUS"),
        ("Subject", "Follow-up (days)", "Died"),
        ("id", "futime", "fustat"),
        ("no", "Überleben: Tage", "y"),
    ],
)
def test_outcome_and_id_columns_are_inferred(names, frame, propose_experiment):
    frame = frame.assign(patient="p" + frame.patient)
    frame.insert(1, "er_status", np.arange(120) % 2)
    frame.insert(1, "DFS_STATUS", np.arange(120) // 2 % 2)
    frame.insert(1, "DFS_MONTHS", frame.time / 2)
    if names[0] == "no":
        frame = frame.drop(columns=["DFS_STATUS", "DFS_MONTHS"])
    experiment = propose_experiment(
        frame.rename(columns=dict(zip(("patient", "time", "event"), names, strict=True)))
    )
    dataset, data = experiment.dataset, load_experiment_data(experiment)
    assert (dataset.id, dataset.time, dataset.event) == names
    assert [column.name for column in data.cohort.columns] == ["er_status", "âge", "mg/dL", "site"]
    assert data.notes == ()


def test_proposed_config_handles_non_numeric_cells(frame, propose_experiment):
    frame = frame.astype({"âge": object, "mg/dL": object}).assign(set=["train", "test"] * 60)
    frame.loc[3, "âge"], frame.loc[4, "mg/dL"] = "unknown", "<5"
    experiment = propose_experiment(frame)
    assert experiment.dataset.missing == {"âge": ("unknown",)}
    assert (list(experiment.dataset.replace), experiment.dataset.exclude) == (["mg/dL"], ())
    assert len(load_experiment_data(experiment).splits[0].test) == 60


def test_date_columns_are_used_without_time_column(frame, propose_experiment):
    last_contact = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.time.round(), "D")
    date_frame = frame.drop(columns="time").assign(
        last_seen=last_contact, dob="1950-01-01", dx="2020-01-01"
    )
    assert (
        load_experiment_data(propose_experiment(date_frame)).cohort.time.tolist()
        == frame.time.round().tolist()
    )


def test_ambiguous_event_codes_are_commented_out(frame, propose_experiment):
    ambiguous_frame = frame.assign(event=frame.event + 1)
    with pytest.raises(InputError, match="event_values"):
        load_experiment_data(propose_experiment(ambiguous_frame))
    resolved = propose_experiment(
        ambiguous_frame, lambda text: text.replace("# event_values: [2", "event_values: [2")
    )
    assert load_experiment_data(resolved).cohort.event.tolist() == frame.event.tolist()


def test_clinical_table_gets_cox_and_ensemble(frame, propose_experiment):
    assert list(propose_experiment(frame).models) == ["cox", "ensemble"]


def test_wide_table_gets_screened_models(frame, propose_experiment):
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 300))).add_prefix("g")
    experiment = propose_experiment(frame.rename(columns={"âge": "age"}).join(genes))
    assert experiment.dataset.clinical == ("age", "site")
    assert experiment.models["cox"].preprocessing.columns == "clinical"
    assert experiment.models["aft-tree"].preprocessing.screen == 200
    assert experiment.models["ensemble"].preprocessing.screen is None


def test_missing_event_column_raises(frame, propose_experiment):
    with pytest.raises(InputError, match="found no event column"):
        propose_experiment(frame.drop(columns="event"))


def test_ambiguous_coding_keeps_models_and_omits_censoring_codes(
    frame, propose_experiment, tmp_path
):
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 300))).add_prefix("g")
    unambiguous = propose_experiment(frame.join(genes))
    statuses = np.where(frame.event, "dead", np.resize(["censored", "transplant"], len(frame)))
    ambiguous = propose_experiment(frame.join(genes).assign(event=statuses))
    assert (ambiguous.models, ambiguous.dataset.clinical) == (
        unambiguous.models,
        unambiguous.dataset.clinical,
    )
    assert ambiguous.dataset.event_values == ()
    text = (tmp_path / "config.yaml").read_text(encoding="utf-8")
    assert "# event_values: [dead]\n  # competing_values: [transplant]\n" in text
    assert "event_values: [censored]" not in text


@pytest.mark.parametrize("as_dates", [False, True])
@pytest.mark.parametrize("contact_fraction", [np.nan, 0.5])
def test_time_columns_by_status_are_inferred(contact_fraction, as_dates, frame, propose_experiment):
    days = (frame.time * 10).round()
    times = pd.DataFrame(
        {
            "death": days.where(frame.event == 1),
            "last_contact": days.where(frame.event == 0, days * contact_fraction // 1),
        }
    )
    origin = pd.Timestamp("2010-01-01")
    dates = times.apply(lambda column: origin + pd.to_timedelta(column, "D")).assign(
        diagnosis=origin
    )
    columns = dates.add_suffix("_date") if as_dates else times.add_prefix("days_to_")
    data = load_experiment_data(propose_experiment(frame.drop(columns="time").join(columns)))
    assert (data.cohort.time.tolist(), len(data.cohort.columns)) == (days.tolist(), 3)


def test_start_stop_table_gets_entry_and_supported_models(frame, propose_experiment):
    rows = build_intervals(frame).rename(columns={"entry": "time", "time": "time2"})
    rows = rows.assign(dose=rows.index % 7, status=rows.groupby("patient").event.transform("max"))
    experiment = propose_experiment(rows)
    dataset = experiment.dataset
    assert (dataset.entry, dataset.time, dataset.event) == ("time", "time2", "event")
    assert (list(experiment.models), dataset.exclude) == (["cox"], ("status",))


def test_entry_column_is_inferred(frame, propose_experiment):
    assert propose_experiment(frame.assign(entry=frame.time / 2)).dataset.entry == "entry"
    assert propose_experiment(frame.assign(age_at_entry=frame.time / 2)).dataset.entry is None


def test_death_is_proposed_as_competing_outcome(frame, propose_experiment, tmp_path):
    frame = frame.assign(futime=frame.time + 3 * frame.event, death=frame.index % 2)
    dataset = propose_experiment(frame.rename(columns={"time": "ptime", "event": "pstat"})).dataset
    assert (dataset.event, dataset.exclude) == ("death", ("ptime", "pstat"))
    text = (tmp_path / "config.yaml").read_text(encoding="utf-8")
    assert "# event: pstat\n  # competing_outcome: {time: futime, event: death}\n" in text


def test_two_endpoints_are_left_as_a_decision(frame, propose_experiment, tmp_path):
    rows = pd.concat([frame.assign(etype=1, time=frame.time / 2), frame.assign(etype=2)])
    rows = rows.assign(rownames=np.arange(240) + 1).iloc[:, ::-1]
    experiment = propose_experiment(
        rows, lambda text: text.replace("# filter: {etype: 2", "filter: {etype: 2")
    )
    assert load_experiment_data(experiment).cohort.time.tolist() == frame.time.tolist()
    (decision,) = propose_config(tmp_path / "my: #1.csv", supports_outcome).decisions
    assert "`filter: {etype: 1}`" in decision


def test_unnamed_status_among_binary_columns_is_a_decision(frame, tmp_path):
    frame.rename(columns={"event": "b"}).assign(a=frame.index % 2).to_csv(tmp_path / "a.csv")
    text, (decision,) = propose_config(tmp_path / "a.csv", supports_outcome)
    assert "# event: a" in text and "# event: b" in text and "`event`" in decision


@pytest.mark.parametrize("has_status", [True, False])
def test_dates_are_preferred_to_unrelated_columns(has_status, frame, propose_experiment):
    days = (frame.time * 10).round()
    end = pd.Timestamp("2010-01-01") + pd.to_timedelta(days, "D")
    table = frame.drop(columns=["time"] if has_status else ["time", "event"]).assign(
        months_pregnant=frame.index % 9,
        diagnosis_date="2010-01-01",
        death_date=end.where(frame.event == 1),
        last_contact_date=end.where(frame.event == 0),
        smoker=frame.index % 2,
    )
    cohort = load_experiment_data(propose_experiment(table)).cohort
    assert (cohort.time.tolist(), cohort.event.tolist()) == (days.tolist(), frame.event.tolist())


def test_column_of_numbers_with_units_is_proposed_or_excluded(frame, propose_experiment, load_data):
    table = frame.assign(âge=frame["âge"].astype(str) + " years")
    assert "`replace`" in load_data(table).description.left_out["âge"]
    cohort = load_experiment_data(propose_experiment(table)).cohort
    assert cohort.x[:, 0].tolist() == frame["âge"].tolist()
