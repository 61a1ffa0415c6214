import numpy as np
import pytest

import survbench
from survbench.config.experiment import ModelConfig
from survbench.config.search import TuningConfig
from survbench.models.registry import BUILT_IN_MODELS
from survbench.models.search_space import apply_settings, build_search_space
from survbench.store.trials import Trial
from survbench.tuning.samplers import TRIAL_BATCH_SIZE, create_proposer


def make_space(search, model="deepsurv", **settings):
    return build_search_space("net", ModelConfig(type=model, settings=settings, search=search))


@pytest.mark.parametrize(
    "model", [name for name in BUILT_IN_MODELS if name not in ("score", "external")]
)
def test_default_ranges_yield_valid_settings(model):
    space, entry = make_space({}, model), ModelConfig(type=model)
    trial_proposer = create_proposer(space, TuningConfig(sampler="random"), True, 0)
    for number in range(1, trial_proposer.trial_count):
        values = trial_proposer.ask(number)
        assert apply_settings(entry, values).settings == values


def test_default_ranges_skip_explicit_settings():
    space = make_space({}, learning_rate=0.5)
    assert "learning_rate" not in space.ranges
    assert space.initial_settings["activation"] == "selu"
    assert space.initial_settings["weight_decay"] is None


def test_first_trial_is_clipped_to_user_ranges():
    search = {
        "dropout": {"low": 0.2, "high": 0.5},
        "momentum": {"low": 0.5, "high": 0.99},
        "learning_rate": {"low": 1e-4, "high": 1e-2, "log": True},
        "hidden": {"choices": [[8], [16]]},
        "screen": {"low": 5, "high": 50},
    }
    assert make_space(search).initial_settings == {
        "dropout": 0.2,
        "momentum": 0.9,
        "learning_rate": pytest.approx(1e-3),
        "hidden": [8],
        "screen": 5,
    }


def test_integer_settings_get_integer_ranges():
    ranges = {"batch_size": (16, 512), "screen": (2, 900), "weight_decay": (0, 1)}
    space = make_space({key: {"low": low, "high": high} for key, (low, high) in ranges.items()})
    values = create_proposer(space, TuningConfig(), True, 0).ask(1)
    assert [type(value) for value in values.values()] == [int, int, float]


def test_small_space_is_enumerated_once():
    space = make_space({"members": {"low": 1, "high": 3}, "batch_norm": {"choices": [False, True]}})
    trial_proposer = create_proposer(space, TuningConfig(trials=30), True, 0)
    combinations = [
        space.initial_settings,
        *map(trial_proposer.ask, range(1, trial_proposer.trial_count)),
    ]
    assert sorted(tuple(values.values()) for values in combinations) == [
        (members, norm) for members in (1, 2, 3) for norm in (False, True)
    ]


def sample_after_startup(sampler, maximise, seed):
    """Return proposals after the first batch. The optimum is 0.2, and trials fail above 0.6."""
    space, draws = make_space({"dropout": {"low": 0, "high": 0.9}}), []
    trial_proposer = create_proposer(space, TuningConfig(sampler=sampler), maximise, seed)
    for start in range(1, 4 * TRIAL_BATCH_SIZE, TRIAL_BATCH_SIZE):
        batch = {
            number: trial_proposer.ask(number) for number in range(start, start + TRIAL_BATCH_SIZE)
        }
        for number, values in batch.items():
            draws.append(values["dropout"])
            distance = abs(draws[-1] - 0.2)
            outcome = {"status": "complete", "objective": -distance if maximise else distance}
            if draws[-1] > 0.6:
                outcome = {"status": "failed"}
            trial_proposer.tell(Trial(number=number, settings=values, **outcome))
    return draws[TRIAL_BATCH_SIZE:]


@pytest.mark.parametrize("maximise", [True, False])
def test_tpe_converges_and_avoids_failing_region(maximise):
    tpe, random = (
        np.array([sample_after_startup(sampler, maximise, seed) for seed in range(10)])
        for sampler in ("tpe", "random")
    )
    assert np.median(abs(tpe - 0.2)) < np.median(abs(random - 0.2)) / 2
    assert np.mean(tpe > 0.6) < np.mean(random > 0.6) / 2


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"learning_rat": {"low": 0.1, "high": 1}}, "Did you mean `learning_rate`"),
        ({"hidden": {"low": 1, "high": 9}}, "`hidden` is not a number.*`choices`"),
        ({"batch_norm": {"low": 0, "high": 1}}, "`batch_norm` is not a number"),
        ({"dropout": {"low": 0, "high": 1.5}}, "`dropout` should be less than 1"),
        ({"members": {"low": 1.5, "high": 3}}, "`members` should be a valid integer"),
        ({"activation": {"choices": ["relu", "tanh"]}}, "`activation`.*tanh"),
        ({"dropout": {"low": 0.5, "high": 0.1}}, "swap them"),
        ({"dropout": {"low": 0, "high": 0.1, "log": True}}, "`low` above 0"),
        ({"dropout": [0.1, 0.2]}, "dropout"),
    ],
)
def test_invalid_range_error_names_key(make_config, search, message):
    with pytest.raises(survbench.InputError, match=f"models.deepsurv.*{message}"):
        survbench.tune(make_config({"deepsurv": {"search": search}}))
