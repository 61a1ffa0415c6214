import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.linear.cox import Cox
from survbench.models.linear.tables import build_coefficients
from survbench.models.registry import load_model_class
from tests.support.linear.cohorts import build_cohort
from tests.support.warning_messages import format_notes


@pytest.mark.parametrize("model_type", ["cox", "weibull", "lognormal"])
def test_duplicated_patient_rows_do_not_shrink_intervals(narrow_cohort, model_type):
    def compute_interval_widths(cohort):
        model = Cox(ties="breslow") if model_type == "cox" else load_model_class(model_type)()
        return np.log(
            [
                row.high / row.low
                for row in build_coefficients([model.fit(cohort, 0)], cohort.columns)
            ]
        )

    twice, four_times = (
        narrow_cohort.take(np.tile(np.arange(len(narrow_cohort)), k)) for k in (2, 4)
    )
    assert_allclose(compute_interval_widths(four_times), compute_interval_widths(narrow_cohort) / 2)
    clustered_widths = compute_interval_widths(replace(four_times, has_patient_ids=True))
    assert_allclose(clustered_widths, compute_interval_widths(replace(twice, has_patient_ids=True)))
    assert_allclose(clustered_widths, compute_interval_widths(narrow_cohort), rtol=0.3)


def test_crossing_hazards_reject_proportionality():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.arange(400) % 2, rng.normal(size=400)])
    time = rng.weibull(np.where(x[:, 0], 0.6, 2.0))
    cohort = build_cohort(x, Outcome(time, np.ones(400)))
    crossing, null_effect = build_coefficients([Cox().fit(cohort, 0)], cohort.columns)
    assert crossing.proportional_hazards_p < 1e-6
    assert null_effect.proportional_hazards_p > 0.01


@pytest.mark.parametrize("model_type", ["cox", "weibull", "fine-gray"])
def test_large_cohort_recovers_coefficients_in_linear_memory(model_type):
    rng = np.random.default_rng(0)
    x, true_coefficients = rng.normal(size=(200_000, 3)), np.array([0.5, -0.2, 0.0])
    time = rng.exponential(np.exp(-x @ true_coefficients))
    cohort = Cohort.from_arrays(x, Outcome(np.minimum(time, 1), time < 1))
    tracemalloc.start()
    fit = load_model_class(model_type)().fit(cohort, 0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(fit.predictor.weights, true_coefficients, atol=0.015)
    assert format_notes(fit) == ()
    assert peak_bytes < 25 * x.nbytes
