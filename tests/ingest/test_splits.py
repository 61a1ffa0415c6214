import numpy as np
import pytest

from survbench.errors import InputError


def test_folds_partition_rows_and_balance_events(frame, load_data):
    data = load_data(frame, {"kind": "kfold", "folds": 4, "repeats": 2})
    for repeat in (data.splits[:4], data.splits[4:]):
        assert sorted(np.concatenate([split.test for split in repeat])) == list(range(120))
        assert np.ptp([frame.event[split.test].sum() for split in repeat]) <= 1
    assert data.splits[0].test.tolist() != data.splits[4].test.tolist()
    assert data.final_split.train.tolist() == list(range(120))


def test_shuffle_splits_are_stratified_and_seeded(frame, load_data):
    def draw_test_indices(repeats, seed):
        data = load_data(frame, {"kind": "shuffle", "repeats": repeats, "test_size": 0.25}, seed)
        return [split.test.tolist() for split in data.splits]

    for test_indices in draw_test_indices(5, 0):
        assert (len(test_indices), frame.event[test_indices].sum()) == (
            30,
            round(frame.event.sum() / 4),
        )
    assert draw_test_indices(2, 0) == draw_test_indices(5, 0)[:2] != draw_test_indices(2, 1)


def test_split_labels_are_case_insensitive(frame, load_data):
    frame["set"] = np.resize(["Train", "TRAIN", "valid", "Test"], 120)
    data = load_data(frame, {"kind": "column", "column": "set"})
    (split,) = data.splits
    assert (split.valid.tolist(), split.test.tolist()) == ([*range(2, 120, 4)], [*range(3, 120, 4)])
    assert (data.final_split.train.tolist(), len(data.final_split.test)) == (
        split.train.tolist(),
        0,
    )
    assert "set" not in [column.name for column in data.cohort.columns]


def test_other_labels_define_folds(frame, load_data):
    data = load_data(frame.assign(split=np.resize(["a", "B", "b", "c"], 120)), "column")
    assert [len(split.test) for split in data.splits] == [30, 60, 30]
    assert len(data.final_split.train) == 120


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["train", "test", "tset"], "row 3 .* 'tset' is not train, valid or test"),
        (["train", "test", ""], "row 3 .* is not a split label"),
        (["train", "valid"], "no row is `test`"),
        (["a"], "1 distinct values"),
    ],
)
def test_invalid_split_column_raises(values, message, frame, load_data):
    with pytest.raises(InputError, match=message):
        load_data(frame.assign(split=np.resize(values, 120)), "column")


@pytest.mark.parametrize("kind", ["kfold", "shuffle"])
@pytest.mark.parametrize("event_count", [0, 3])
def test_too_few_events_raises(kind, event_count, frame, load_data):
    with pytest.raises(InputError, match="too few"):
        load_data(frame.assign(event=np.arange(120) < event_count), kind)


def test_external_test_file(frame, load_data, tmp_path):
    external = frame[80:].assign(site="Oslo", event=np.where(frame.event[80:], "dead", "alive"))
    external.iloc[:, ::-1].to_csv(tmp_path / "test.tsv", sep="\t", index=False)
    data = load_data(frame[:80], test=tmp_path / "test.tsv")
    assert data.splits[0].test.tolist() == list(range(80, 120))
    assert data.cohort.x[:, 1].tolist() == frame["mg/dL"].tolist()
    assert data.cohort.event.tolist() == frame.event.tolist()
    assert {data.cohort.columns[2].levels[int(k)] for k in data.cohort.x[80:, 2]} == {"Oslo"}
    external.drop(columns="âge").to_csv(tmp_path / "test.tsv", index=False)
    with pytest.raises(InputError, match=r"test\.tsv: no column `âge`"):
        load_data(frame[:80], test=tmp_path / "test.tsv")


@pytest.mark.parametrize("splits", [{"folds": 4}, {"test_size": 0.25, "repeats": 4}])
def test_splits_balance_every_cause(splits, frame, load_data):
    statuses = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [68, 40, 12]))
    keys = {"event_values": [1], "competing_values": [2], "censored_values": [0]}
    for split in load_data(frame.assign(event=statuses), splits, **keys).splits:
        assert np.bincount(statuses[split.test]).tolist() == [17, 10, 3]
