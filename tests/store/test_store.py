import errno
import json
import os

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from survbench.data.splits import Split
from survbench.errors import InputError
from survbench.experiment.hashing import compute_hash
from survbench.store.description import CohortDescription
from survbench.store.file import read_results, write_results
from survbench.store.results import FinalFit, Results, SplitFit, StoredOutcomes
from survbench.store.sections import build_file_image, open_sections

KEYS = st.text(max_size=5) | st.sampled_from(["$", "record", "a/b", ".", "risk", "item", "a.2"])
ARRAYS = arrays.arrays(
    st.sampled_from([bool, np.uint8, np.int16, np.int64, np.float16, np.float32, np.float64]),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | ARRAYS,
    lambda children: (
        st.lists(children, max_size=4) | st.dictionaries(KEYS | st.integers(), children)
    ),
    max_leaves=12,
)


def assert_deep_equal(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_deep_equal(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def make_results(labels=("cox", "a/b & <c>"), split_count=2):
    rng = np.random.default_rng(0)
    rows = np.arange(20)
    return Results(
        config={"name": "small", "models": {label: {"type": "cox"} for label in labels}},
        data_hash="0",
        versions={},
        description=CohortDescription(source="", rows=20, patients=20, events=10, longest_time=1),
        outcomes=StoredOutcomes(time=rng.random(20), event=rows % 2 == 0, patient=rows),
        splits=[Split(train=rows[5:], valid=rows[:0], test=rows[:5])] * split_count,
        times=np.array([0.1, 0.5]),
        split_fits=[
            SplitFit(
                identity=f"{label}{split}",
                model=label,
                seconds=1,
                split=split,
                risk=rng.random(5),
                survival=rng.random((5, 2), dtype=np.float32),
            )
            for label in labels
            for split in range(split_count)
        ],
        final_fits=[
            FinalFit(identity=label, model=label, seconds=1, pipeline={"weights": rng.random(9)})
            for label in labels
        ],
    )


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_nested_values_round_trip(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.h5"
    path.write_bytes(build_file_image("test", {"value": value}))
    with open_sections(path, "test") as reader:
        assert_deep_equal(reader.read_section("value"), value)


def test_unsupported_type_raises():
    with pytest.raises(TypeError, match=r"fit\.model has type object"):
        build_file_image("test", {"value": {"fit": {"model": object()}}})


def test_file_is_readable_with_h5py_and_strict_json(tmp_path):
    expected = make_results()
    expected = expected.model_copy(
        update={"description": expected.description.model_copy(update={"longest_time": np.inf})}
    )
    write_results(tmp_path / "r.h5", expected)
    with h5py.File(tmp_path / "r.h5") as file:
        assert file.attrs["format_version"] == 2
        json.loads(file["experiment/record"][()], parse_constant=pytest.fail)
        fit = json.loads(file["split_fits/record"][()])[3]
        risk = file["split_fits/risk"][fit["risk"]["start"] : fit["risk"]["stop"]]
    assert (fit["model"], fit["split"]) == ("a/b & <c>", 1)
    np.testing.assert_array_equal(risk, expected.split_fits[3].risk)


def test_job_arrays_are_concatenated(tmp_path):
    write_results(tmp_path / "r.h5", make_results(split_count=300))
    with h5py.File(tmp_path / "r.h5") as file:
        assert set(file["split_fits"]) == {"record", "risk", "survival"}
    assert len(read_results(tmp_path / "r.h5").split_fits) == 600


def test_only_requested_pipelines_are_read(tmp_path):
    write_results(tmp_path / "r.h5", make_results())
    fits = read_results(tmp_path / "r.h5", pipelines=["cox"]).final_fits
    assert [fit.pipeline is not None for fit in fits] == [True, False]


@pytest.mark.parametrize("locking", [None, False])
def test_read_succeeds_while_file_is_open_in_h5py(tmp_path, locking):
    write_results(tmp_path / "r.h5", make_results())
    with h5py.File(tmp_path / "r.h5", locking=locking):
        assert read_results(tmp_path / "r.h5").config.name == "small"


def test_corruption_is_detected_or_harmless(tmp_path):
    path = tmp_path / "r.h5"
    write_results(path, make_results())
    content, expected = path.read_bytes(), compute_hash(read_results(path).model_dump())
    rng, detected_count = np.random.default_rng(0), 0
    for attempt, offset in enumerate(rng.integers(len(content), size=250)):
        flipped = bytearray(content)
        flipped[offset] ^= 1 << rng.integers(8)
        path.write_bytes(flipped if attempt % 10 else content[:offset])
        try:
            assert compute_hash(read_results(path).model_dump()) == expected
        except InputError as error:
            assert str(path) in str(error)
            detected_count += 1
    assert detected_count > 100


def test_edited_array_fails_checksum(tmp_path):
    write_results(tmp_path / "r.h5", make_results())
    with h5py.File(tmp_path / "r.h5", "r+") as file:
        file["split_fits/risk"][7] += 1e-9
    with pytest.raises(InputError, match="checksum of /split_fits"):
        read_results(tmp_path / "r.h5")


def test_newer_format_version_raises(tmp_path):
    write_results(tmp_path / "r.h5", make_results())
    with h5py.File(tmp_path / "r.h5", "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        read_results(tmp_path / "r.h5")


def test_failed_write_preserves_existing_file(tmp_path, monkeypatch):
    write_results(tmp_path / "r.h5", make_results())

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_results(tmp_path / "r.h5", make_results(split_count=5))
    assert len(read_results(tmp_path / "r.h5").splits) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["r.h5"]
