from dataclasses import replace

import numpy as np
import pytest

from survbench.config.selection import SelectionConfig
from survbench.data.cohort import Column
from survbench.data.outcome import Outcome
from survbench.selection.associations import compute_associations
from survbench.stats.cox_fit import fit_cox
from tests.support.gene_cohorts import AGE_COLUMNS


def run_analysis(cohort):
    return compute_associations(SelectionConfig(), cohort, 0)


def get_selected(analysis, field="shapes"):
    values = getattr(analysis.genes, field)[: analysis.selected_count]
    return dict(zip(analysis.genes.names, values, strict=False))


def assert_uniform_tails(analysis):
    """Allow three binomial standard errors above 0.001 and 0.02, and require half of the latter."""
    p_values = analysis.genes.p_value
    for level in (0.001, 0.02):
        assert (p_values < level).sum() <= level * len(p_values) + 3 * (
            level * len(p_values)
        ) ** 0.5
    assert (p_values < 0.02).mean() > 0.01


def test_shapes_contrasts_and_hazard_ratios(make_cohort, rng):
    x = rng.normal(size=(1500, 8))
    x[:, 0], x[:, 1], x[:, 2] = rng.integers(3, size=1500), x[:, 1] > 0, x[:, 2] > 0
    effects = [0.5 * (x[:, 0] == 0), 0.5 * x[:, 1], -0.5 * x[:, 2], 0.3 * x[:, 3]]
    effects.append(0.6 * (np.abs(x[:, 4]) > 0.7))
    x[:, 3] *= 100
    x[:100, 0] = x[100:200, 3] = np.nan
    columns = (
        Column("site", levels=("a", "b", "c"), missing=0.07),
        Column("sex", levels=("f", "m")),
        Column("mutation"),
        Column("marker", missing=0.07),
    )
    cohort = make_cohort(x, sum(effects), columns)
    analysis = run_analysis(cohort)
    assert sorted(analysis.genes.names) == sorted(
        [c.name for c in columns] + ["x4", "x5", "x6", "x7"]
    )
    site = np.nan_to_num(x[:, 0], nan=np.bincount(x[100:, 0].astype(int)).argmax())
    marker = np.nan_to_num(x[:, 3], nan=np.nanmedian(x[:, 3]))
    expected = {
        "site": ("by category", "a vs others", site == 0),
        "sex": ("higher risk", "m vs f", x[:, 1]),
        "mutation": ("lower risk", "1 vs 0", x[:, 2]),
        "marker": ("higher risk", "per SD", marker / marker.std()),
        "x4": ("U-shaped", "per SD", x[:, 4] / x[:, 4].std()),
    }
    for name, (shape, contrast, values) in expected.items():
        assert get_selected(analysis)[name] == shape
        assert get_selected(analysis, "contrasts")[name] == contrast
        fit = fit_cox(values[:, None].astype(float), cohort.outcome)
        limits = fit.coefficients + np.array([0, -1.96, 1.96]) * fit.standard_errors
        actual = [get_selected(analysis, field)[name] for field in ("hazard_ratio", "low", "high")]
        np.testing.assert_allclose(actual, np.exp(limits), rtol=2e-3)


@pytest.mark.parametrize("kind", ["normal", "skewed", "correlated with age", "few events"])
def test_null_p_values_are_calibrated(kind, make_cohort, rng):
    age, genes = rng.normal(size=(250, 1)), rng.normal(size=(250, 3000))
    genes = {"skewed": np.exp(2 * genes), "correlated with age": genes + age / 2}.get(kind, genes)
    cohort = make_cohort(np.hstack([age, genes]), 1.2 * age[:, 0] + age[:, 0] ** 2 / 3, AGE_COLUMNS)
    if kind == "few events":
        cohort = replace(cohort, outcome=Outcome(cohort.time, cohort.event & (np.arange(250) < 35)))
    analysis = run_analysis(cohort)
    assert_uniform_tails(analysis)
    if kind == "correlated with age":
        assert analysis.unadjusted_count > 2500 and analysis.selected_count < 5


@pytest.mark.parametrize("kind", ["duplicates", "start-stop", "weights", "strata", "entry"])
def test_null_p_values_are_calibrated_for_each_outcome_type(kind, make_cohort, rng):
    centre = rng.integers(4, size=300)
    cohort = make_cohort(rng.normal(size=(300, 3000)), centre * (kind == "strata"))
    outcome, twice = cohort.outcome, np.tile(np.arange(300), 2)
    match kind:
        case "duplicates":
            cohort = cohort.take(np.tile(twice, 2))
        case "start-stop":
            times = np.r_[outcome.time / 2, outcome.time], np.r_[np.zeros(300), outcome.event]
            entry = np.r_[np.zeros(300), outcome.time / 2]
            cohort = replace(cohort.take(twice), outcome=Outcome(*times, entry, is_start_stop=True))
        case "weights":
            cohort = replace(cohort, outcome=replace(outcome, weight=rng.uniform(10, 100, 300)))
        case "strata":
            x = cohort.x + centre[:, None] / 3
            cohort = replace(cohort, x=x, outcome=replace(outcome, stratum=centre))
        case "entry":
            # The genes predict entry. Ignoring it would make every one of them protective.
            entry = rng.uniform(0, 2, 300)
            outcome = Outcome(outcome.time + entry, outcome.event, entry)
            cohort = replace(cohort, x=cohort.x + entry[:, None] / 2, outcome=outcome)
    assert_uniform_tails(run_analysis(cohort))


def test_competing_risks_use_the_cause_specific_hazard(make_cohort, rng):
    x = rng.normal(size=(1000, 5))
    times = rng.exponential(size=(1000, 2)) / np.exp(0.6 * x[:, :2])
    outcome = Outcome(times.min(axis=1), times.argmin(axis=1) + 1, competing_causes=("death",))
    ratios = get_selected(run_analysis(replace(make_cohort(x), outcome=outcome)), "hazard_ratio")
    assert ratios == {"x0": pytest.approx(np.exp(0.6), rel=0.1)}


def test_batch_stays_in_the_unadjusted_model(make_cohort, rng):
    x = rng.normal(size=(300, 200))
    x[:, 1] = rng.integers(2, size=300)
    x[:, 2:] = x[:, 2:] * (1 + 3 * x[:, [1]]) + 2 * x[:, [1]]
    columns = (*AGE_COLUMNS, Column("lab", "batch", ("a", "b")))
    analysis = run_analysis(make_cohort(x, 2 * x[:, 1], columns))
    assert (analysis.clinical_covariates, analysis.technical_covariates) == (("age",), ("lab",))
    assert analysis.unadjusted_count == analysis.selected_count == 0


def test_sequencing_depth_selects_no_gene(make_cohort, rng):
    log_depth = rng.normal(size=(200, 1))
    counts = rng.poisson(np.exp(rng.normal(3, 1.5, 600) + log_depth)).astype(float)
    columns = tuple(Column(f"g{j}", expression_scale="counts") for j in range(600))
    analysis = run_analysis(make_cohort(counts, log_depth[:, 0], columns))
    assert analysis.selected_count <= 1 and not analysis.modules
    assert any("depth" in name for name in analysis.technical_covariates)


def test_replication_separates_signal_from_chance(make_cohort, rng):
    x = rng.normal(size=(400, 300))
    factor = rng.normal(size=400)
    x[:, :40] += 0.5 * factor[:, None]
    analysis = run_analysis(make_cohort(x, factor))
    assert analysis.replication.same_sign > 0.85 and not analysis.notes
    null_analysis = compute_associations(SelectionConfig(fdr=0.999), make_cohort(x), 0)
    assert null_analysis.replication.same_sign == pytest.approx(0.5, abs=0.1)
    assert [note.code for note in null_analysis.notes] == ["poor_replication"]


@pytest.mark.parametrize(
    ("row_count", "gene_count", "event_count"), [(4, 50, 2), (30, 1, 9), (30, 40, 0)]
)
def test_tiny_cohorts_select_nothing(row_count, gene_count, event_count, make_cohort, rng):
    constants = np.ones(row_count), np.full(row_count, np.nan)
    cohort = make_cohort(np.c_[rng.normal(size=(row_count, gene_count)), *constants])
    outcome = Outcome(cohort.time, np.arange(row_count) < event_count)
    analysis = run_analysis(replace(cohort, outcome=outcome))
    assert not analysis.selected_count and len(analysis.genes.names) == gene_count + 2
    assert {f"x{gene_count}", f"x{gene_count + 1}"} <= set(analysis.notes[0].values["names"])


def test_missing_covariate_does_not_make_its_correlates_significant(make_cohort, rng):
    x = rng.normal(size=(500, 2000))
    x[:, 2:] += x[:, [0]] / 2
    cohort = make_cohort(x, 1.5 * x[:, 0], (*AGE_COLUMNS, Column("sparse", "clinical")))
    cohort.x[:150, 0] = cohort.x[100:400, 1] = np.nan
    analysis = run_analysis(cohort)
    assert_uniform_tails(analysis)
    assert [(note.code, note.values["names"]) for note in analysis.notes[:2]] == [
        ("complete_rows_only", ("age",)),
        ("imputed_covariates", ("sparse",)),
    ]


@pytest.mark.parametrize("curvature", [0, 0.8])
def test_hazard_ratio_is_adjusted_linearly_unless_that_is_biased(curvature, make_cohort, rng):
    x = rng.normal(size=(1000, 2))
    x[:, 1] += np.abs(x[:, 0])
    cohort = make_cohort(x, x[:, 0] + curvature * x[:, 0] ** 2, AGE_COLUMNS)
    genes = run_analysis(cohort).genes
    linear_ratio = np.exp(fit_cox(x / x.std(axis=0), cohort.outcome).coefficients[1])
    assert genes.low[0] < 1 < genes.high[0]
    if curvature:
        assert linear_ratio > genes.high[0]
    else:
        assert genes.hazard_ratio[0] == pytest.approx(linear_ratio, rel=1e-3)
