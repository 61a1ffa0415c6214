from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from survbench.data.outcome import Outcome
from survbench.selection.efficient_score import EfficientScore
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.working_model import WorkingModel
from survbench.stats.cox_fit import fit_cox

ROW_COUNT = 400


def build_score(covariates, outcome, patient=None):
    matrix = GeneMatrix.from_blocks([], covariates, outcome)._replace(patient=patient)
    return EfficientScore(WorkingModel.from_covariates(matrix))


@pytest.fixture
def study(make_cohort, rng):
    """Return a binary covariate, genes of no, weak and strong effect, and a tied outcome."""
    covariate = rng.integers(2, size=(ROW_COUNT, 1)).astype(float)
    genes = rng.normal(size=(ROW_COUNT, 4)) + covariate
    genes[:, 3] = rng.random(ROW_COUNT) < 0.05
    cohort = make_cohort(genes, covariate[:, 0] + genes @ [0, 0.3, -1.5, 2])
    return covariate, genes, Outcome(np.ceil(cohort.time * 50), cohort.event)


@pytest.mark.parametrize("feature", ["none", "entry", "stratum", "weight"])
def test_coefficients_match_lifelines(feature, study, rng):
    covariate, genes, outcome = study
    values, options = {
        "none": (None, {}),
        "entry": (np.floor(outcome.time * rng.uniform(0, 0.8, ROW_COUNT)), {"entry_col": "extra"}),
        "stratum": (rng.integers(5, size=ROW_COUNT), {"strata": "extra"}),
        "weight": (rng.integers(1, 4, ROW_COUNT), {"weights_col": "extra"}),
    }[feature]
    table = pd.DataFrame({"time": outcome.time, "event": outcome.event, "z": covariate[:, 0]})
    if values is not None:
        table["extra"], outcome = values, replace(outcome, **{feature: values})
    slopes, errors = build_score(covariate, outcome).estimate_coefficients(genes.T)
    for gene, slope, error in zip(genes.T, slopes, errors, strict=True):
        fit = CoxPHFitter().fit(table.assign(gene=gene), "time", "event", **options)
        assert slope == pytest.approx(fit.params_["gene"], abs=2e-3)
        if feature != "weight":
            assert error == pytest.approx(fit.standard_errors_["gene"], rel=0.02)


def test_clustered_weighted_errors_match_the_cox_model(study, rng):
    covariate, genes, outcome = study
    rows = rng.integers(ROW_COUNT, size=2 * ROW_COUNT)
    outcome = replace(outcome, weight=rng.uniform(0.2, 2, ROW_COUNT)).take(rows)
    _, errors = build_score(covariate[rows], outcome, rows).estimate_coefficients(genes[rows].T)
    fits = [fit_cox(np.c_[gene, covariate][rows], outcome, patient=rows) for gene in genes.T]
    np.testing.assert_allclose(errors, [fit.standard_errors[0] for fit in fits], rtol=0.05)


def test_separation_gives_finite_estimate_and_aliasing_gives_nan(study):
    covariate, _, outcome = study
    columns = np.stack([~outcome.event, np.ones(ROW_COUNT), 2 * covariate[:, 0]])
    score = build_score(covariate, outcome)
    slopes, errors = score.estimate_coefficients(columns)
    assert slopes[0] < -4 and errors[0] <= 10
    assert np.isnan(slopes[1:]).all() and not score.compute_z(columns)[1:].any()


@pytest.mark.parametrize("covariate_count", [0, 10])
def test_null_variance_is_one_with_many_terms_per_event(covariate_count, make_cohort, rng):
    covariates = rng.normal(size=(150, covariate_count))
    outcome = make_cohort(covariates).outcome
    z = build_score(covariates, outcome).compute_z(rng.normal(size=(20_000, 150)))
    assert z.var() == pytest.approx(1, abs=0.05)
