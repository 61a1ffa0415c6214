import numpy as np
import pytest
from scipy.stats import chi2, false_discovery_control

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.preprocessing.features import build_candidates, fit_preprocessor
from survbench.preprocessing.screening import compute_likelihood_ratios
from survbench.stats.cox_fit import fit_cox
from tests.support.omics_cohorts import detect_scales, simulate_counts, simulate_log_expression

MATRICES = {
    "counts": ("counts", lambda x, rng: simulate_counts(rng, x)[0]),
    "sparse counts": ("counts", lambda x, rng: simulate_counts(rng, 2 * x - 14)[0]),
    "tpm": ("linear", lambda x, rng: 1e6 * 2**x / (2**x).sum(axis=1, keepdims=True)),
    "ratios": ("linear", lambda x, rng: 2 ** (x - x.mean(axis=0))),
    "log2": ("log", lambda x, rng: x),
    "log2 with zeros": ("log", lambda x, rng: np.log2(1 + simulate_counts(rng, 2 * x - 17)[0])),
    "z-scores": ("log", lambda x, rng: x - x.mean(axis=0)),
    "genotypes": ("log", lambda x, rng: rng.binomial(2, 0.2, x.shape).astype(float)),
    "methylation": ("log", lambda x, rng: rng.beta(1, 6, x.shape)),
    "percentages": ("log", lambda x, rng: 100 * rng.beta(0.5, 0.7, x.shape)),
}


@pytest.mark.parametrize("name", MATRICES)
def test_scale_is_detected(name, make_cohort, rng):
    expected, convert = MATRICES[name]
    x = convert(simulate_log_expression(rng), rng)
    x[0, 0] = np.nan
    assert {c.expression_scale for c in detect_scales(make_cohort(x)).columns} == {expected}


def test_log_matrix_and_clinical_table_are_not_normalised(make_cohort, rng):
    matrix = make_cohort(simulate_log_expression(rng))
    table = make_cohort(rng.lognormal(5, 1, (200, 40)).round())
    for cohort, block in ((matrix, "expression"), (table, "")):
        features = fit_preprocessor(PreprocessingConfig(), detect_scales(cohort, block))
        expected = (cohort.x - cohort.x.mean(axis=0)) / cohort.x.std(axis=0)
        np.testing.assert_allclose(features.transform(cohort.x), expected, atol=1e-12)


def test_clinical_columns_among_counts_in_one_table_are_not_normalised(make_cohort, rng):
    x, _ = simulate_counts(rng, simulate_log_expression(rng))
    x[:, 0], x[:, 1] = rng.normal(60, 10, 200).round(), rng.integers(0, 2, 200)
    scales = [c.expression_scale for c in detect_scales(make_cohort(x), "").columns]
    assert scales == [None, None] + ["counts"] * 298


def test_configured_scale_overrides_detection(make_cohort, rng):
    cohort = make_cohort(rng.uniform(1, 9, (50, 5)))
    assert detect_scales(cohort, "", "linear").columns[0].expression_scale == "linear"
    with pytest.raises(InputError, match="negative"):
        detect_scales(make_cohort(rng.normal(size=(50, 5))), expression_scale="counts")


def test_normalised_counts_recover_expression_row_by_row(make_cohort, rng):
    truth = simulate_log_expression(rng)
    x, _ = simulate_counts(rng, truth)
    x[:, 0] = rng.normal(60, 10, 200)
    raw = detect_scales(make_cohort(x, truth[:, 7], (Column("age", "clinical"),)))
    features = fit_preprocessor(PreprocessingConfig(screen=1), raw.take(np.arange(150)))
    held_out = features.transform(x[150:])
    assert [c.name for c in features.columns] == ["age", "x7"]
    assert np.corrcoef(held_out[:, 0], x[150:, 0])[0, 1] == pytest.approx(1)
    assert np.corrcoef(held_out[:, 1], truth[150:, 7])[0, 1] > 0.93
    required = np.where([c.name in features.required_columns for c in raw.columns], x, np.nan)
    np.testing.assert_array_equal(features.transform(required[170:171]), held_out[20:21])
    assert features.transform(10 * x[150:])[:, 1] == pytest.approx(held_out[:, 1])


def test_outcome_that_depends_only_on_depth_selects_no_gene(make_cohort, rng):
    x, log_depth = simulate_counts(rng, 1.5 * simulate_log_expression(rng) - 8)
    raw = detect_scales(make_cohort(x, 2 * log_depth))
    candidates = build_candidates(PreprocessingConfig(), raw)
    assert [name for name, _ in candidates.get_labels()[300:]] == ["log depth", "log size factor"]
    depth, (genes,) = candidates.encode_covariates(), candidates.iter_gene_blocks()
    null = fit_cox(depth, raw.outcome).log_likelihood
    adjusted = [2 * (fit_cox(np.c_[depth, g], raw.outcome).log_likelihood - null) for g in genes.T]
    adjusted_count, raw_count = (
        (false_discovery_control(chi2.sf(ratios, 1)) < 0.1).sum()
        for ratios in (adjusted, compute_likelihood_ratios(x, raw.outcome))
    )
    assert adjusted_count == 0
    assert raw_count > 280


def test_up_to_a_tenth_of_the_model_genes_may_be_absent(make_cohort, rng):
    x, _ = simulate_counts(rng, simulate_log_expression(rng))
    features = fit_preprocessor(PreprocessingConfig(screen=20), detect_scales(make_cohort(x)))
    x[:, features.encoding.source[:2]] = np.nan
    features.check_absent_genes(x)
    x[:, features.encoding.source[2]] = np.nan
    with pytest.raises(InputError, match="lacks 3 of the model's 20 genes"):
        features.check_absent_genes(x)


def test_small_count_panel_is_normalised_or_warns(make_cohort, rng):
    x, _ = simulate_counts(rng, simulate_log_expression(rng, gene_count=12))
    panel, few_genes = (
        fit_preprocessor(PreprocessingConfig(), detect_scales(make_cohort(x[:, :count])))
        for count in (12, 3)
    )
    assert panel.transform(7 * x) == pytest.approx(panel.transform(x))
    assert [note.code for note in (*panel.notes, *few_genes.notes)] == ["unnormalised_counts"]
