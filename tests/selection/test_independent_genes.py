from dataclasses import replace

import numpy as np
import pytest

from scripts.validation.selection.calibrate import score_discoveries
from scripts.validation.selection.cells import Scenario, simulate_cohort
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig
from survbench.data.cohort import Column
from survbench.data.outcome import Outcome
from survbench.models.bart.model import AftTree, CphTree, WeibullTree
from survbench.preprocessing.features import build_candidates
from survbench.selection.calibrated import has_significant_signal
from survbench.selection.independent_genes import build_gene_matrix, search_genes, select_genes
from survbench.selection.screen import screen_genes
from survbench.selection.search import run_stepwise_search
from survbench.selection.working_model import WorkingModel
from survbench.store.genes import GeneList
from tests.support.gene_cohorts import AGE_COLUMNS


def run_selection(cohort, model=None, splits=(), **preprocessing):
    settings = PreprocessingConfig(**preprocessing)
    searches = search_genes(build_candidates(settings, cohort), splits)
    return select_genes(
        model or AftTree(), settings, SelectionConfig(), cohort, 0, splits=splits, searches=searches
    )


def get_selected_genes(gene_list):
    return {gene.name: gene for gene in gene_list.selected}


def build_default_matrix(cohort):
    return build_gene_matrix(build_candidates(PreprocessingConfig(), cohort))[0]


@pytest.mark.parametrize("truth", ["none", "clinical"])
def test_null_cohorts_rarely_have_significant_signal(truth):
    """The nominal rate is 5% of cohorts; 20 of 200 is three standard errors above it."""
    cohorts = (simulate_cohort(Scenario(300, 100, truth), seed)[0] for seed in range(200))
    assert (
        sum(
            has_significant_signal(
                run_stepwise_search(build_default_matrix(cohort)), SelectionConfig()
            )
            for cohort in cohorts
        )
        <= 20
    )


@pytest.mark.parametrize("kind", ["normal", "skewed", "rare", "correlated with age"])
def test_tail_p_values_are_calibrated(kind, make_cohort, rng):
    age = rng.normal(size=(200, 1))
    noise = rng.normal(size=(200, 20_000))
    genes = {
        "normal": noise,
        "skewed": np.exp(2 * noise),
        "rare": (noise > 1.9).astype(float),
        "correlated with age": noise + 2 * age,
    }[kind]
    cohort = make_cohort(np.hstack([age, genes]), 2 * np.abs(age[:, 0]), AGE_COLUMNS)
    log_p = screen_genes(
        WorkingModel.from_covariates(build_default_matrix(cohort)), np.arange(20_000)
    ).log_p
    assert np.sum(log_p < np.log(1e-3)) <= 20 + 3 * 20**0.5


@pytest.mark.parametrize("model", [AftTree(), WeibullTree(), CphTree()], ids=lambda m: m.family)
def test_power_and_fdr_with_six_causal_genes(model):
    scores = []
    for seed in range(8):
        cohort, causal_genes = simulate_cohort(Scenario(300, 2000, "six"), seed)
        scores.append(
            score_discoveries(
                [[int(name[1:])] for name in get_selected_genes(run_selection(cohort, model))],
                causal_genes,
            )
        )
    assert np.mean([row["power"] for row in scores]) >= 0.85
    assert np.mean([row["fdr"] for row in scores]) <= 0.1


def test_power_and_fdr_with_forty_causal_genes():
    scores = []
    for seed in range(2):
        cohort, causal_genes = simulate_cohort(Scenario(1000, 2000, "forty"), seed)
        scores.append(
            score_discoveries(
                [[int(name[1:])] for name in get_selected_genes(run_selection(cohort))],
                causal_genes,
            )
        )
    assert np.mean([row["power"] for row in scores]) >= 0.9
    assert np.mean([row["fdr"] for row in scores]) <= 0.1


@pytest.mark.parametrize("frequency", [0.04, np.geomspace(0.002, 0.03, 2000)])
def test_rare_strong_mutation_is_selected(frequency, make_cohort, rng):
    x = (rng.random((300, 2000)) < frequency).astype(float)
    x[:, 5] = np.arange(300) < 10
    assert set(get_selected_genes(run_selection(make_cohort(x, 3.5 * x[:, 5])))) == {"x5"}


def test_mutation_burden_does_not_confound_passengers():
    scenario = Scenario(300, 2000, "burden", "mutations")
    gene_lists = [run_selection(simulate_cohort(scenario, seed)[0]) for seed in range(10)]
    assert sum(bool(gene_list.selected) for gene_list in gene_lists) <= 2
    assert all(gene_list.notes[-1].code == "burden_adjusted" for gene_list in gene_lists)


def test_constant_clinical_column_is_ignored(make_cohort, rng):
    x = rng.normal(size=(300, 50))
    x[:, 0] = 1
    assert set(get_selected_genes(run_selection(make_cohort(x, x[:, 3], AGE_COLUMNS)))) == {"x3"}


def test_gene_list_fields(make_cohort, rng):
    x = rng.normal(size=(300, 100))
    log_hazard = x[:, 0] + x[:, 1] - x[:, 2] + 2 * (np.abs(x[:, 3]) > 0.7)
    splits = [np.flatnonzero(np.arange(300) % 4 != fold) for fold in range(4)]
    gene_list = run_selection(make_cohort(x, log_hazard, AGE_COLUMNS), splits=splits)
    directions = {name: gene.direction for name, gene in get_selected_genes(gene_list).items()}
    assert directions == {"x1": "higher risk", "x2": "lower risk", "x3": "U-shaped"}
    assert all(gene.screened_rate == gene.chosen_rate == 1 for gene in gene_list.selected)
    assert all(gene.selected == (gene.q_value <= 0.1) for gene in gene_list.genes)
    assert gene_list.genes[-1].chosen_rate == 0
    assert gene_list.candidates == 99
    assert "age" not in [gene.name for gene in gene_list.genes]
    assert GeneList.model_validate_json(gene_list.model_dump_json()) == gene_list


def test_pure_interaction_is_selected(make_cohort, rng):
    x = rng.normal(size=(300, 1000))
    genes = get_selected_genes(run_selection(make_cohort(x, 2.4 * (x[:, 7] * x[:, 900] > 0))))
    assert {name: gene.partner for name, gene in genes.items()} == {"x7": "x900", "x900": "x7"}


@pytest.mark.parametrize(("copy_count", "noise"), [(3, 0.0), (4, 0.05), (40, 0.1)])
def test_near_duplicates_are_selected_as_one_group(copy_count, noise, make_cohort, rng):
    x = rng.normal(size=(300, 300))
    x[:, :copy_count] = x[:, [0]] + noise * x[:, :copy_count]
    x[:, 1] *= -1
    gene_list = run_selection(make_cohort(x, x[:, 0]))
    (lead_gene,) = gene_list.selected
    group = {gene.name: gene for gene in gene_list.genes if gene.group == lead_gene.name}
    assert set(group) == {f"x{j}" for j in range(copy_count)}
    assert (group["x0"].direction, group["x1"].direction) == ("higher risk", "lower risk")
    assert lead_gene.group_inclusion == pytest.approx(
        sum(gene.inclusion for gene in group.values())
    )
    assert lead_gene.group_inclusion > 0.95
    assert lead_gene.inclusion == pytest.approx(
        max(gene.inclusion for gene in group.values()), rel=0.02
    )


def test_background_component_warns_and_selects_no_hub_gene(make_cohort, rng):
    x = rng.normal(size=(300, 600))
    x[:, :300] += rng.normal(size=(300, 1)) * np.linspace(1.5, 0.7, 300)
    gene_list = run_selection(make_cohort(x, x[:, 200:300].mean(axis=1)))
    assert not gene_list.selected
    assert gene_list.notes[0].code == "prognostic_component"


def test_duplicated_rows_do_not_change_p_values(make_cohort, rng):
    cohort = make_cohort(rng.normal(size=(100, 200)))
    original, duplicated = (
        run_selection(cohort),
        run_selection(cohort.take(np.tile(np.arange(100), 5))),
    )
    assert not duplicated.selected
    assert not duplicated.sampled
    assert duplicated.genes[0].p_value == pytest.approx(original.genes[0].p_value, rel=0.01)
    assert duplicated.genes[0].inclusion < 0.5
    assert duplicated.notes[-1].code == "first_rows_only"


def test_batch_effect_selects_no_gene(make_cohort, rng):
    x = rng.normal(size=(300, 15))
    x[:, 0] = rng.integers(2, size=300)
    x[:, 1:] = x[:, 1:] * (1 + 3 * x[:, [0]]) + x[:, [0]]
    assert run_selection(make_cohort(x[:, 1:], 2 * x[:, 0])).selected
    assert not run_selection(
        make_cohort(x, 2 * x[:, 0], (Column("lab", "batch", ("a", "b")),))
    ).selected


def test_categories_and_metagenes_are_listed_by_name(make_cohort, rng):
    x = rng.normal(size=(300, 60))
    x[:, 0] = rng.integers(3, size=300)
    x[:, 1:9] += 3 * rng.normal(size=(300, 1))
    log_hazard = 1.5 * x[:, 0] + x[:, 1:9].mean(axis=1) / 3
    gene_list = run_selection(
        make_cohort(x, log_hazard, (Column("type", levels=("a", "b", "c")),)), shave=5
    )
    genes = get_selected_genes(gene_list)
    assert set(genes) == {"type", "metagene 1"}
    assert len(gene_list.genes) == gene_list.candidates == 6
    assert genes["type"].direction == "by category"
    assert genes["metagene 1"].members == tuple(f"x{j}" for j in range(1, 9))


@pytest.mark.parametrize(
    ("row_count", "gene_count", "event_count"), [(4, 50, 2), (30, 1, 9), (30, 40, 0)]
)
def test_tiny_cohorts_select_nothing(row_count, gene_count, event_count, make_cohort, rng):
    cohort = make_cohort(
        np.c_[
            rng.normal(size=(row_count, gene_count)), np.ones(row_count), np.full(row_count, np.nan)
        ]
    )
    gene_list = run_selection(
        replace(cohort, outcome=Outcome(cohort.time, np.arange(row_count) < event_count))
    )
    assert not gene_list.selected
    assert all(0 <= gene.inclusion < 0.5 for gene in gene_list.genes)


def test_screen_sets_shortlist_size(make_cohort, rng):
    assert len(run_selection(make_cohort(rng.normal(size=(100, 200))), screen=7).genes) == 7


def test_paper_rule_selects_null_genes_and_reports_permutations(make_cohort, rng):
    cohort = make_cohort(rng.normal(size=(300, 9)), columns=AGE_COLUMNS)
    model, rule = AftTree(warmup=200, draws=200), SelectionConfig(rule="paper", permutations=2)
    gene_list = select_genes(model, PreprocessingConfig(), rule, cohort, 0, splits=[np.arange(200)])
    assert len(gene_list.selected) == 8
    assert gene_list.permuted_picks == (8, 8)
    assert gene_list.genes[0].screened_rate == 1
    competing = SelectionConfig(rule="paper", permutations=0, clinical_compete=True)
    assert "age" in get_selected_genes(
        select_genes(model, PreprocessingConfig(), competing, cohort, 0)
    )


def test_competing_risks_select_the_gene_of_the_event(make_cohort, rng):
    x = rng.normal(size=(300, 30))
    times = rng.exponential(size=(300, 2)) / np.exp(x[:, :2])
    outcome = Outcome(times.min(axis=1), times.argmin(axis=1) + 1, competing_causes=("death",))
    gene_list = run_selection(replace(make_cohort(x), outcome=outcome))
    assert set(get_selected_genes(gene_list)) == {"x0"}


def test_gene_that_predicts_entry_is_not_selected(make_cohort, rng):
    x = rng.normal(size=(300, 30))
    cohort, entry = make_cohort(x, x[:, 0]), 0.5 * np.exp(x[:, 1])
    outcome = Outcome(cohort.time + entry, cohort.event, entry)
    assert set(get_selected_genes(run_selection(replace(cohort, outcome=outcome)))) == {"x0"}
    ignoring_entry = run_selection(replace(cohort, outcome=replace(outcome, entry=None)))
    assert "x1" in get_selected_genes(ignoring_entry)
