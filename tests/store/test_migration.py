"""Format 1 files, and stored configs that today's validators reject."""

import json
from pathlib import Path

import h5py
import pytest

from survbench.config.experiment import ExperimentConfig
from survbench.experiment.hashing import compute_hash
from survbench.store.config import restore_record
from survbench.store.file import read_results, write_results
from survbench.store.sections import FORMAT_VERSION
from survbench.warning_records import create_warning

FIXTURES = sorted((Path(__file__).parents[1] / "compatibility").glob("format-1*.h5"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_format_1_file_round_trips_through_current_format(fixture, tmp_path):
    migrated = read_results(fixture)
    write_results(tmp_path / "new.h5", migrated)
    with h5py.File(fixture) as old, h5py.File(tmp_path / "new.h5") as new:
        assert (old.attrs["format_version"], new.attrs["format_version"]) == (1, FORMAT_VERSION)
        old_record, new_record = (json.loads(file["experiment/record"][()]) for file in (old, new))
    assert old_record.keys() - new_record.keys() == {"missing_jobs"}
    assert new_record["notes"] == old_record["notes"]
    reread = read_results(tmp_path / "new.h5")
    assert compute_hash(reread.model_dump()) == compute_hash(migrated.model_dump())


def test_notes_are_stored_as_sentences_beside_their_records(tmp_path):
    note = create_warning(
        "few_events", "Only {count} events in {names}.", count=3, names=("a", "b")
    )
    results = read_results(FIXTURES[0])
    jobs = [job.model_copy(update={"notes": (note,)}) for job in results.jobs]
    write_results(
        tmp_path / "new.h5", results.replace_jobs(jobs).model_copy(update={"notes": (note,)})
    )
    with h5py.File(tmp_path / "new.h5") as file:
        records = (
            json.loads(file["experiment/record"][()]),
            *json.loads(file["split_fits/record"][()]),
        )
    for record in records:
        assert record["notes"] == ["Only 3 events in a, b."]
        assert record["warning_records"][0]["code"] == "few_events"
    reread = read_results(tmp_path / "new.h5")
    assert reread.notes == reread.jobs[0].notes == (note,)


def test_config_rejected_by_validators_is_restored(tmp_path):
    results = read_results(FIXTURES[0])
    stored = results.model_dump()["config"] | {"name": "a/b", "removed_key": 1}
    stored["dataset"] |= {"builtin": "removed", "path": "cohort.csv", "exclude": ["age"]}
    stored["splits"] = {"kind": "shuffle", "repeats": 0, "test_size": 0.5}
    stored["scoring"] |= {"times": [-1]}
    stored["models"]["cox"]["preprocessing"] |= {"shave": 2, "gene_sets": "sets.gmt"}
    config = restore_record(ExperimentConfig, stored)
    write_results(tmp_path / "new.h5", results.model_copy(update={"config": config}))
    config = read_results(tmp_path / "new.h5").config
    assert (config.name, config.splits.test_size, config.scoring.times) == ("a/b", 0.5, (-1,))
    assert (config.dataset.path, config.dataset.exclude) == (Path("cohort.csv"), ("age",))
    assert config.models["cox"].preprocessing.gene_sets == Path("sets.gmt")
