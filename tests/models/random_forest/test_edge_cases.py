"""Edge cases for the three forests and the ensemble."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import FitError
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.ensemble import Ensemble
from survbench.models.random_forest import Bagging, ConditionalForest, RandomSurvivalForest
from survbench.store.serialization import deserialize_value, serialize_value
from tests.support.warning_messages import format_notes

TIMES = np.array([0, 0.2, 0.5, 1, 2, 1e9])
FORESTS = [RandomSurvivalForest(trees=50), Bagging(), ConditionalForest(trees=50)]
ENSEMBLE = Ensemble(members={"cox-ridge": {"ranks": True, "penalty": 0.1}, "rsf": {"trees": 20}})
for_each_forest = pytest.mark.parametrize("model", FORESTS, ids=lambda model: type(model).__name__)
for_each_model = pytest.mark.parametrize(
    "model", [*FORESTS, ENSEMBLE], ids=lambda m: type(m).__name__
)

EDGE_CASES = {
    "tied times and zeros": lambda c: replace(c, outcome=Outcome(c.time.round(), c.event)),
    "one time": lambda c: replace(c, outcome=Outcome(np.ones(len(c)), c.event)),
    "one event": lambda c: replace(c, outcome=Outcome(c.time, np.arange(len(c)) == 5)),
    "no censoring": lambda c: replace(c, outcome=Outcome(c.time, np.ones(len(c), bool))),
    "one row": lambda c: c.take(np.flatnonzero(c.event)[:1]),
    "no columns": lambda c: Cohort.from_arrays(c.x[:, :0], c.outcome),
    "constant columns": lambda c: replace(c, x=np.ones_like(c.x)),
    "collinear columns": lambda c: replace(c, x=np.repeat(c.x[:, :2], 2, axis=1)),
    "perfect separation": lambda c: replace(c, outcome=Outcome(np.exp(c.x[:, 0]), c.event)),
    "more columns than rows": lambda c: Cohort.from_arrays(np.tile(c.x, 100), c.outcome),
}


@for_each_model
@pytest.mark.parametrize("case", EDGE_CASES)
def test_survival_curves_are_valid(simulate_cohort, model, case):
    cohort = EDGE_CASES[case](simulate_cohort(100))
    prediction = model.fit(cohort, 0).predict(cohort.x, TIMES)
    risk, survival = prediction.risk, prediction.survival
    assert np.isfinite(risk).all()
    assert ((survival >= 0) & (survival <= 1)).all()
    assert (np.diff(survival) <= 0).all()


@for_each_forest
def test_no_events_gives_unit_survival_and_warning(simulate_cohort, model):
    cohort = replace(
        simulate_cohort(), outcome=Outcome(simulate_cohort().time, np.zeros(300, bool))
    )
    fitted = model.fit(cohort, 0)
    assert (fitted.predict(cohort.x, TIMES).survival == 1).all()
    assert "No tree found a split" in format_notes(fitted)[0]


def test_ensemble_raises_without_events(simulate_cohort):
    with pytest.raises(FitError, match="no events"):
        ENSEMBLE.fit(
            replace(
                simulate_cohort(), outcome=Outcome(simulate_cohort().time, np.zeros(300, bool))
            ),
            0,
        )


@for_each_forest
def test_constant_columns_do_not_count_towards_mtry(simulate_cohort, model):
    cohort = simulate_cohort(column_count=2)
    padded = Cohort.from_arrays(np.pad(cohort.x, ((0, 0), (0, 200))), cohort.outcome)
    model = model.model_copy(update={"mtry": 2})
    plain_leaves, padded_leaves = (
        model.fit(c, 0).diagnostics["leaves_per_tree"] for c in (cohort, padded)
    )
    assert padded_leaves == pytest.approx(plain_leaves, rel=0.15)


@for_each_model
def test_predictions_are_invariant_to_units(simulate_cohort, model):
    cohort, test_data = simulate_cohort(), simulate_cohort(seed=1).x
    rescaled = replace(
        cohort, x=20000 + 10 * cohort.x, outcome=Outcome(cohort.time * 30000000.0, cohort.event)
    )
    prediction = model.fit(rescaled, 0).predict(20_000 + 10 * test_data, TIMES * 3e7)
    risk, survival = prediction.risk, prediction.survival
    expected = model.fit(cohort, 0).predict(test_data, TIMES)
    assert risk == pytest.approx(expected.risk)
    assert survival == pytest.approx(expected.survival)


@for_each_model
def test_risk_is_concordant_with_event_time(simulate_cohort, model):
    test_data = simulate_cohort(1000, seed=1)
    risk = model.fit(simulate_cohort(), 0).predict(test_data.x, TIMES).risk
    assert compute_harrell_c(test_data.outcome, risk) > 0.68


@for_each_model
def test_prediction_is_independent_of_batch_and_time_grid(simulate_cohort, model):
    cohort = simulate_cohort(1100)
    fitted = model.fit(cohort, 0)
    batch = fitted.predict(np.asfortranarray(cohort.x), TIMES)
    for row in (0, 33, 1024, 1099):
        single = fitted.predict(cohort.x[[row]], TIMES[[3, 1]])
        assert single.risk[0] == batch.risk[row]
        assert np.array_equal(single.survival[0], batch.survival[row, [3, 1]])
    assert fitted.predict(cohort.x[:0], TIMES).survival.shape == (0, 6)
    assert fitted.predict(cohort.x, TIMES[:0]).survival.shape == (1100, 0)


@for_each_model
def test_fit_is_deterministic_given_seed(simulate_cohort, model):
    cohort = simulate_cohort()
    first, repeated, other = (model.fit(cohort, s).predict(cohort.x, TIMES).risk for s in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@for_each_model
def test_serialisation_round_trip_preserves_predictions(simulate_cohort, model):
    cohort = simulate_cohort()
    fitted = model.fit(cohort, 0)
    restored = model.fitted.model_validate(deserialize_value(*serialize_value(fitted.model_dump())))
    np.testing.assert_equal(*(vars(fit.predict(cohort.x, TIMES)) for fit in (restored, fitted)))


@pytest.mark.parametrize(
    ("field", "index", "value"),
    [
        ("nodes", (0, 1), 0),
        ("nodes", (0, 1), 10**6),
        ("nodes", (0, 0), 10**6),
        ("nodes", (-1, 0), -(10**6)),
        ("nodes", (-1, 1), -1),
        ("roots", 1, 10**6),
        ("members", (0, 0), 60_000),
    ],
)
def test_corrupt_forest_is_rejected(simulate_cohort, field, index, value):
    dump = FORESTS[0].fit(simulate_cohort(), 0).model_dump()
    dump[field][index] = value
    with pytest.raises(ValueError, match="forest"):
        FORESTS[0].fitted.model_validate(dump)


def test_stored_size_is_bounded_by_max_rows(simulate_cohort):
    forest = RandomSurvivalForest(trees=20).fit(simulate_cohort(50_000), 0)
    stored_bytes = sum(array.nbytes for array in serialize_value(forest.model_dump())[1].values())
    assert stored_bytes < 20 * 10_000 * 4.5


def test_kernels_compile_once(simulate_cohort):
    from survbench.models.random_forest.leaves import find_leaves, pool_leaves
    from survbench.models.random_forest.tree_builder import grow_tree

    cohort = simulate_cohort()
    for model in [*FORESTS, Bagging(complexity=0)]:
        for x in (cohort.x, np.asfortranarray(cohort.x, np.float32), cohort.x[:, :1]):
            model.fit(Cohort.from_arrays(x, cohort.outcome), 0).predict(x, TIMES)
    assert [len(kernel.signatures) for kernel in (grow_tree, find_leaves, pool_leaves)] == [1] * 3


def test_settings_import_neither_numba_nor_jax():
    code = (
        "import sys; from survbench.models.ensemble import Ensemble; "
        "Ensemble.model_validate(Ensemble().model_dump()).check_data_size(100, 10); "
        "assert not {'numba', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
