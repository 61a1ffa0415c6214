from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.models.kaplan_meier import KaplanMeier, KaplanMeierFit
from tests.support.linear.cohorts import build_cohort, build_outcome_cohort, load_reference

R = load_reference("outcomes")
TIMES = np.array(R["times"])


def test_aalen_johansen_matches_survfit():
    cohort = build_outcome_cohort("causes", "entry", "weight")
    prediction = KaplanMeier().fit(cohort, 0).predict(cohort.x[:1], TIMES)
    assert_allclose(np.c_[prediction.survival[0], prediction.incidence[0]], R["curves"]["states"])


def test_stored_stratum_curves_match_survfit():
    cohort = build_outcome_cohort("stratum", "entry", "weight")
    fit = KaplanMeierFit.model_validate(KaplanMeier().fit(cohort, 0).model_dump())
    curves = [fit.select_stratum(k).predict(cohort.x[:1], TIMES).survival[0] for k in range(3)]
    assert_allclose(curves, R["curves"]["stratum_survival"])


def test_event_in_single_row_risk_set_before_start_time_is_ignored():
    cohort = build_cohort(np.zeros((3, 1)), Outcome([1, 5, 6], [1, 1, 0], [0, 2, 2]))
    fit = KaplanMeier().fit(replace(cohort, start_time=2.0), 0)
    assert fit.predict(cohort.x[:1], np.array([2, 5])).survival.tolist() == [[1, 0.5]]
