import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts import config_reference
from survbench.config.loader import dump_experiment, list_bundled_configs, load_experiment
from survbench.config.splits import ColumnSplitConfig, KFoldSplitConfig, ShuffleSplitConfig
from survbench.config.strict_yaml import MAX_BYTES, parse_yaml
from survbench.errors import InputError

FULL_CONFIG = """
dataset: {path: cohort.csv, time: 2020, event: dead, event_values: true, exclude: site}
splits: {repeats: 3, test_size: 0.25}
selection: no
models:
  cox:
  net:
    type: deepsurv
    screen: 20
    gene_sets: sets.gmt
    learning_rate: 1e-3
    search: {dropout: {low: 0, high: 0.5}, hidden: {choices: [[32], [64, 64]]}}
"""
MINIMAL_CONFIG = {"dataset": "nki", "models": {"cox": None}}


def round_trip_experiment(experiment):
    return load_experiment(parse_yaml(dump_experiment(experiment), "again.yaml"))


def test_flat_model_keys_are_grouped(tmp_path):
    (tmp_path / "study.yaml").write_text(FULL_CONFIG)
    experiment = load_experiment(tmp_path / "study.yaml")
    dataset, net = experiment.dataset, experiment.models["net"]
    assert (experiment.name, experiment.selection) == ("study", False)
    assert experiment.splits == ShuffleSplitConfig(repeats=3, test_size=0.25)
    assert (dataset.path, dataset.time) == (tmp_path / "cohort.csv", "2020")
    assert (dataset.event_values, dataset.exclude) == (("true",), ("site",))
    assert experiment.models["cox"].type == "cox"
    assert (net.type, net.settings) == ("deepsurv", {"learning_rate": 0.001})
    assert (net.preprocessing.screen, net.preprocessing.gene_sets) == (20, tmp_path / "sets.gmt")
    assert round_trip_experiment(experiment) == experiment


@pytest.mark.parametrize(
    ("name", "splits"),
    [
        ("metabric", ColumnSplitConfig()),
        ("linear", ColumnSplitConfig()),
        ("nki", KFoldSplitConfig()),
        ("whas", KFoldSplitConfig()),
    ],
)
def test_builtin_sets_default_split(name, splits):
    assert load_experiment(MINIMAL_CONFIG | {"dataset": name}).splits == splits


@pytest.mark.parametrize(
    ("dataset", "key", "value"),
    [
        ({"builtin": "support"}, "categorical", ("race", "cancer")),
        ({"builtin": "support", "categorical": []}, "categorical", ()),
        ({"builtin": "gbsg", "treatment": None}, "treatment", None),
        ({"builtin": "gbsg", "exclude": ["hormone_therapy"]}, "treatment", None),
        ({"builtin": "metabric", "features": ["EGFR", "age"]}, "clinical", ("age",)),
    ],
)
def test_user_keys_override_builtin_defaults(dataset, key, value):
    experiment = load_experiment(MINIMAL_CONFIG | {"dataset": dataset})
    assert getattr(experiment.dataset, key) == value
    assert round_trip_experiment(experiment) == experiment


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sed": 1}, "unknown key `sed`. Did you mean `seed`"),
        ({"splits": {"kind": "kfold", "fold": 3}}, "`splits.fold`. Did you mean `folds`"),
        ({"splits": {"kind": "kfolds"}}, "Did you mean `kfold`"),
        ({"splits": {"folds": 1}}, "`splits.folds` should be greater than or equal to 2"),
        ({"selection": {"fdrr": 0.1}}, "`selection.fdrr`. Did you mean `fdr`"),
        ({"selection": {"fdr": 10}}, "`selection.fdr` should be less than 1"),
        ({"dataset": "metabrik"}, "Did you mean `metabric`"),
        ({"dataset": {"path": "a.csv", "tme": "t"}}, "`dataset.tme`. Did you mean `time`"),
        ({"dataset": {"path": "a.csv", "event": "e"}}, "set either `time`"),
        ({"dataset": {"path": "a.csv", "time": "t", "event": "t"}}, "both `time` and `event`"),
        ({"dataset": {"builtin": "nki", "features": ["time"]}}, "cannot be a predictor"),
        ({"dataset": {"builtin": "nki", "size": 50}}, "simulators only"),
        ({"dataset": None}, "`dataset` is missing"),
        ({"seed": True}, "`seed` should be a number"),
        ({"name": "../up"}, "remove the slash"),
        ({"models": {}}, "`models` takes 1 to"),
        ({"models": {"cox": {"screen": 0}}}, "models.cox: `screen` should be greater"),
        ({"models": {"cox": {"search": {"a": {"low": 1, "hi": 2}}}}}, "Did you mean `high`"),
        ({"scoring": {"reference": "cocks"}}, "not under `models`"),
    ],
)
def test_invalid_config_error_message(overrides, message):
    with pytest.raises(InputError, match=message):
        load_experiment(MINIMAL_CONFIG | overrides)


def test_oversized_or_missing_file_raises(tmp_path):
    (tmp_path / "big.yaml").write_text("#" * (MAX_BYTES + 1))
    with pytest.raises(InputError, match="at most 2 MB"):
        load_experiment(tmp_path / "big.yaml")
    with pytest.raises(InputError, match="Did you mean `metabric`"):
        load_experiment("metabrik")


def test_bundled_configs_load_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundled_configs = list_bundled_configs()
    assert bundled_configs["metabric"].parent.name == "configs"
    assert bundled_configs["paper/metabric"].parent.name == "paper"
    for name in bundled_configs:
        assert round_trip_experiment(experiment := load_experiment(name)) == experiment


KEYS = "kind folds column builtin path time event exclude features size type screen search low fdr"
config_values = st.recursive(
    st.sampled_from([None, True, 0, 3, -1.5, "", "nan", "kfold", "gbsg", "cox", "a.csv"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*KEYS.split(), "cox"]), inner),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(["name", "seed", "dataset", "splits", "selection", "models"]), config_values)
def test_arbitrary_value_round_trips_or_raises(key, value):
    try:
        experiment = load_experiment(MINIMAL_CONFIG | {key: value})
    except InputError as error:
        assert str(error).startswith("config: ")
    else:
        assert round_trip_experiment(experiment) == experiment


def test_generated_reference_and_schema_are_current():
    hint = "run `python -m scripts.config_reference`"
    assert config_reference.PAGE_PATH.read_text("utf-8") == config_reference.render_page(), hint
    assert config_reference.SCHEMA_PATH.read_text("utf-8") == config_reference.render_schema(), hint
    assert "|  |\n" not in config_reference.render_page(), "every key needs a description"
