"""The compiled training loop, compared with lifelines and with reference implementations."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.deepsurv import members
from survbench.models.deepsurv.batches import build_shuffled_batches
from survbench.models.deepsurv.layers import Layer, compute_log_risk
from survbench.models.deepsurv.model import DeepSurv
from survbench.models.deepsurv.objectives import CoxObjective
from survbench.models.deepsurv.regularisers import advance_keys, apply_dropout
from survbench.models.deepsurv.step import Hyperparameters, StaticTrainingConfig
from survbench.models.deepsurv.training import train_network
from tests.support.warning_messages import format_notes

LINEAR_SETTINGS = {
    "hidden": (),
    "weight_decay": 0,
    "sparsity": 0,
    "early_stopping": False,
    "members": 1,
}
NO_TIMES = np.empty(0)


def compute_efron_loss(risk, time, event):
    """Compute Efron's loss per event with a direct loop over event times."""
    total = 0.0
    for event_time in np.unique(time[event]):
        is_event = event & (time == event_time)
        at_risk, tied = jnp.exp(risk) @ (time >= event_time), jnp.exp(risk) @ is_event
        tie_fractions = np.arange(is_event.sum()) / is_event.sum()
        total += jnp.log(at_risk - tie_fractions * tied).sum() - risk @ is_event
    return total / event.sum()


def fit_lifelines_cox(cohort):
    table = pd.DataFrame(cohort.x).assign(time=cohort.time, event=cohort.event)
    return CoxPHFitter().fit(table, "time", "event")


def get_coefficients(fit, column_count=4):
    risk = fit.predict(np.vstack([np.eye(column_count), np.zeros(column_count)]), NO_TIMES).risk
    return risk[:-1] - risk[-1]


def test_linear_network_matches_efron_cox(make_cohort):
    cohort = make_cohort()
    fit, cox = DeepSurv(**LINEAR_SETTINGS).fit(cohort, 0), fit_lifelines_cox(cohort)
    np.testing.assert_allclose(get_coefficients(fit), cox.params_, atol=1e-4)
    loss = fit.traces["training loss"][0, -1]
    assert loss * cohort.event.sum() == pytest.approx(-cox.log_likelihood_, rel=1e-5)
    breslow = DeepSurv(**LINEAR_SETTINGS, ties="breslow").fit(cohort, 0)
    assert abs(get_coefficients(breslow)[0] - cox.params_[0]) > 0.02


def test_survival_matches_lifelines_beyond_float32_times(make_cohort):
    cohort = make_cohort()
    cohort = replace(
        cohort,
        outcome=Outcome(
            1000000000.0 + np.argsort(np.argsort(cohort.time, kind="stable")), cohort.event
        ),
    )
    assert len(np.unique(cohort.time.astype(np.float32))) < 10
    times = np.sort(cohort.time)[[30, 150, 250]]
    survival = DeepSurv(**LINEAR_SETTINGS).fit(cohort, 0).predict(cohort.x[:5], times).survival
    expected = fit_lifelines_cox(cohort).predict_survival_function(
        pd.DataFrame(cohort.x[:5]), times
    )
    np.testing.assert_allclose(survival, expected.T, atol=1e-4)


def test_fit_is_invariant_to_row_order(make_cohort):
    cohort = make_cohort()
    shuffled = cohort.take(np.random.default_rng(1).permutation(len(cohort)))
    first, second = (
        get_coefficients(DeepSurv(**LINEAR_SETTINGS).fit(variant, 0))
        for variant in (cohort, shuffled)
    )
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_mini_batch_coefficients_match_cox(make_cohort):
    cohort = make_cohort(1000)
    fit = DeepSurv(**LINEAR_SETTINGS, batch_size=100, learning_rate_decay=0.05).fit(cohort, 0)
    np.testing.assert_allclose(get_coefficients(fit), fit_lifelines_cox(cohort).params_, atol=0.03)


def test_padded_steps_match_reference_implementation(make_cohort):
    """Covers batch norm, both penalties, clipping, Nesterov momentum and learning rate decay."""
    cohort, rng = make_cohort(50), np.random.default_rng(0)
    x = cohort.x.astype(np.float32)
    shapes = {"first": (6, 4), "bias": (6,), "last": (1, 6)}
    initial_weights = {
        key: rng.normal(size=shape).astype(np.float32) for key, shape in shapes.items()
    }
    hyperparameters = Hyperparameters(0.3, 0.5, 0.8, 0.05, 0.02, 0.4, 0.0, max_epochs=3, patience=9)

    def compute_output(weights, normalising_weights):
        reference = x @ normalising_weights["first"].T
        signal = (x @ weights["first"].T - reference.mean(0)) / jnp.sqrt(reference.var(0) + 1e-5)
        return jax.nn.selu(signal * weights["gain"] + weights["bias"]) @ weights["last"][0]

    def compute_loss(weights):
        sum_of_squares = jnp.square(weights["first"]).sum() + jnp.square(weights["last"]).sum()
        group_norm = jnp.sqrt(jnp.square(weights["first"]).sum(0) + 1e-4).sum()
        data_loss = compute_efron_loss(compute_output(weights, weights), cohort.time, cohort.event)
        return (
            data_loss
            + hyperparameters.weight_decay * sum_of_squares / 2
            + hyperparameters.sparsity * group_norm
        )

    weights = initial_weights | {"gain": np.ones(6, np.float32)}
    velocity, compute_gradient = dict.fromkeys(weights, 0.0), jax.jit(jax.grad(compute_loss))
    for epoch in range(3):
        previous_weights, gradient = dict(weights), jax.device_get(compute_gradient(weights))
        gradient_norm = np.sqrt(sum(np.square(part).sum() for part in gradient.values()))
        assert gradient_norm > hyperparameters.max_gradient_norm
        for key in weights:
            clipped = gradient[key] * hyperparameters.max_gradient_norm / gradient_norm
            velocity[key] = hyperparameters.momentum * velocity[key] + clipped
            rate = hyperparameters.learning_rate / (1 + hyperparameters.learning_rate_decay * epoch)
            weights[key] = weights[key] - rate * (
                clipped + hyperparameters.momentum * velocity[key]
            )

    layers = [
        Layer(initial_weights["first"].T, initial_weights["bias"]),
        Layer(initial_weights["last"].T, np.float32([0])),
    ]
    batches = build_shuffled_batches(
        partial(CoxObjective.from_rows, "efron", cohort.outcome), None, np.arange(50), (1, 80), rng
    )
    keys = [rng.integers(2**32, size=6, dtype=np.uint32)]
    result = train_network(
        layers,
        keys,
        x,
        batches,
        None,
        hyperparameters,
        StaticTrainingConfig("selu", True, "sgd"),
        8,
    )
    risk = compute_log_risk(jax.device_get(result.layers), x, "selu")
    np.testing.assert_allclose(risk, compute_output(weights, previous_weights), atol=1e-4)


def test_dropout_is_independent_over_units_rows_and_steps():
    rng = np.random.default_rng(0)
    row_keys = np.append(rng.integers(2**32, size=200) | 1, 0).astype(np.uint32)
    keys = [rng.integers(2**32, size=16, dtype=np.uint32)]
    for _ in range(999):
        keys.append(advance_keys(keys[-1]))
    ones = np.ones((201, 16_000))
    values = np.array(apply_dropout(ones, np.concatenate(keys), row_keys, jnp.float32(0.3))).T
    assert not values[:, -1].any()
    assert values[:, :-1].mean() == pytest.approx(1, abs=0.005)
    dropped = (values[:, :-1] == 0).reshape(1000, 16, 200)
    assert np.abs(dropped.mean(axis=0) - 0.3).max() < 0.07
    for axis in range(3):
        assert (dropped & np.roll(dropped, 1, axis)).mean() == pytest.approx(0.09, abs=0.002)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_early_stopping_restores_best_epoch(make_cohort, batch_norm):
    valid = make_cohort(60, seed=1)
    cohort = replace(make_cohort(), validation=valid)
    fit = DeepSurv(members=1, patience=15, dropout=0.1, batch_norm=batch_norm).fit(cohort, 0)
    (losses,) = fit.traces["validation loss"]
    assert len(losses) == losses.argmin() + 1 + 15
    assert losses[-1] > losses.min() + 1e-3
    risk = fit.predict(valid.x, NO_TIMES).risk
    assert compute_efron_loss(risk, valid.time, valid.event) == pytest.approx(
        losses.min(), abs=1e-5
    )


def test_holdout_folds_group_patients_and_cover_all_rows(make_cohort, monkeypatch):
    cohort = replace(make_cohort(), patient=np.arange(300) // 3)
    held_out = []

    def record_and_train(layers, keys, x, training, validation, *arguments, **static):
        train_indices, validation_indices = (
            batch.objective.row_indices[batch.key > 0] for batch in (training, validation)
        )
        assert sorted([*train_indices, *validation_indices]) == list(range(300))
        assert not set(cohort.patient[train_indices]) & set(cohort.patient[validation_indices])
        held_out.extend(validation_indices)
        return train_network(layers, keys, x, training, validation, *arguments, **static)

    monkeypatch.setattr(members, "train_network", record_and_train)
    DeepSurv(members=5).fit(cohort, 0)
    assert sorted(held_out) == list(range(300))


def test_fit_is_invariant_to_padding(make_cohort):
    cohort = make_cohort()
    model = DeepSurv(members=2, epochs=10, dropout=0.2, batch_norm=True)
    first, second = (
        model.fit(replace(cohort, capacity=capacity), 0).predict(cohort.x, NO_TIMES).risk
        for capacity in (0, 450)
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_splits_and_hyperparameters_do_not_recompile(make_cohort):
    DeepSurv().fit(make_cohort(), 0)
    cache_size = train_network._cache_size()
    hyperparameters = {
        "learning_rate": 0.003,
        "weight_decay": 1,
        "sparsity": 0,
        "dropout": 0.4,
        "clip": 1,
    }
    other_settings = {"epochs": 37, "patience": 3, "members": 3, "momentum": 0.5, "ties": "breslow"}
    for row_count, column_count in [(299, 4), (240, 3)]:
        cohort = make_cohort(row_count, column_count)
        DeepSurv(**hyperparameters, **other_settings).fit(replace(cohort, capacity=300), row_count)
    assert train_network._cache_size() == cache_size


def test_eventless_and_single_row_batches_stay_finite():
    rng = np.random.default_rng(0)
    cohort = Cohort.from_arrays(
        rng.normal(size=(21, 3)), Outcome(np.arange(21), np.arange(21) % 7 == 0)
    )
    fit = DeepSurv(batch_size=2, batch_norm=True, epochs=5, members=2).fit(cohort, 0)
    assert np.isfinite(fit.predict(cohort.x, np.array([5.0])).survival).all()
    assert "too few events" in format_notes(fit)[0]
