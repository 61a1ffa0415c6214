"""Observed false discovery rate and power of the three gene lists, on real expression matrices.

    python -m scripts.validation.selection.real_expression [--metabric FILE] [--cohorts 100]

FILE is a CSV file of METABRIC's expression, with a row per patient and a `g_` prefix on each gene.
NKI and glioma need the `paper` extra. Each cohort's result is appended to --out, and a second run
resumes from it. Delete that file after changing the code.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from scripts.builtin_cohorts import load_builtin
from scripts.validation.selection.calibrate import (
    format_mean,
    list_discoveries,
    read_results,
    score_discoveries,
)
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.bart.model import AftTree
from survbench.preprocessing.features import build_candidates
from survbench.records import Array
from survbench.selection.association_matrix import AssociationMatrix, build_association_matrix
from survbench.selection.association_test import (
    AssociationTest,
    Contrasts,
    compute_candidate_p_values,
)
from survbench.selection.associations import build_modules, compute_associations
from survbench.selection.calibrated import evaluate_genes
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.modules import GeneModule
from survbench.selection.search import run_stepwise_search
from survbench.stats.cox_fit import fit_cox
from survbench.stats.multiple_testing import adjust_benjamini_hochberg

SELECTION = SelectionConfig()
EFFECTS = {"three genes": (3, 0.6), "twenty genes": (20, 0.35)}
"""The number of causal genes, and the log hazard ratio per SD of each."""
SIGNAL_TRUTHS = ("three genes", "module", "twenty genes")
TRUTHS = ("null", *SIGNAL_TRUTHS, "clinical")
MIN_POWER_CORRELATION = 0.4
ROW_KEYS = ("list", "expression", "truth", "seed")


class Expression(NamedTuple):
    """A cohort's matrix and modules. They do not depend on the outcome, so they are built once."""

    data: AssociationMatrix
    modules: list[GeneModule]
    scores: Array
    covariate_risk: Array
    """(rows,): the log hazard of the cohort's own covariates, fitted to its real outcome."""


def prepare_expression(cohort: Cohort) -> Expression:
    data = build_association_matrix(build_candidates(PreprocessingConfig(), cohort))
    modules = build_modules(data)
    scores = np.array([module.compute_score(data.matrix) for module in modules])
    covariates = data.matrix.values[data.matrix.gene_count :].T.astype(np.float64)
    risk = covariates @ fit_cox(covariates, cohort.outcome).coefficients
    return Expression(data, modules, scores, risk)


def permute_half(
    matrix: GeneMatrix, causal_genes: Array, rng: np.random.Generator
) -> tuple[GeneMatrix, Array]:
    """Give a random half of the genes, but no causal one, a shared row permutation."""
    candidates = np.setdiff1d(np.arange(matrix.gene_count), causal_genes)
    genes = rng.permutation(candidates)[: matrix.gene_count // 2]
    order, values, ranks = (
        rng.permutation(matrix.row_count),
        matrix.values.copy(),
        matrix.ranks.copy(),
    )
    values[genes], ranks[genes] = values[genes][:, order], ranks[genes][:, order]
    return matrix._replace(values=values, ranks=ranks), np.isin(np.arange(matrix.gene_count), genes)


def simulate_matrix(
    expression: Expression, truth: str, rng: np.random.Generator
) -> tuple[GeneMatrix, Array, Array]:
    """Return the matrix with a simulated outcome, the causal genes and their log hazard."""
    matrix, log_hazard = expression.data.matrix, expression.covariate_risk
    causal_genes, gene_risk = np.empty(0, np.int64), np.zeros(matrix.row_count)
    module_index = rng.integers(len(expression.modules))
    if truth in EFFECTS:
        causal_genes = rng.choice(matrix.gene_count, EFFECTS[truth][0], replace=False)
        gene_risk = EFFECTS[truth][1] * matrix.values[causal_genes].sum(axis=0, dtype=np.float64)
    elif truth == "module":
        causal_genes = expression.modules[module_index].genes
        gene_risk = 0.7 * expression.scores[module_index]
    elif truth == "clinical":
        covariate = 0.8 * expression.scores[module_index] + 0.6 * rng.normal(size=len(gene_risk))
        log_hazard = log_hazard + 1.2 * covariate + 0.3 * covariate**2
        column = GeneMatrix.from_blocks([], covariate[:, None], matrix.outcome)
        matrix = matrix._replace(
            values=np.vstack([matrix.values, column.values]),
            ranks=np.vstack([matrix.ranks, column.ranks]),
        )
    log_hazard = log_hazard + gene_risk
    time = rng.exponential(size=matrix.row_count) / np.exp(log_hazard - log_hazard.mean())
    censoring = rng.exponential(2.5, matrix.row_count)
    outcome = Outcome(np.minimum(time, censoring), time <= censoring)
    return matrix._replace(outcome=outcome), causal_genes, gene_risk


def select_associated(test: AssociationTest, matrix: GeneMatrix) -> Array:
    contrasts = Contrasts.from_numeric_names([""] * matrix.gene_count)
    _, p_values = compute_candidate_p_values(test.compute_z(matrix), contrasts)
    return adjust_benjamini_hochberg(p_values) <= SELECTION.fdr


def estimate_false_fraction(is_selected: Array, is_permuted: Array, has_signal: bool) -> float:
    """Scale the permuted selections up to all genes. Without a signal, every selection is false."""
    if not has_signal:
        return float(is_selected.any())
    return (is_selected & is_permuted).sum() / max(is_selected.sum(), 1) / is_permuted.mean()


def compute_independent_fdp(matrix: GeneMatrix, causal_genes: Array, seed: int) -> float:
    """The trees can only shorten the list, so they are fitted only if it has a false gene."""
    search = run_stepwise_search(matrix, find_markers=False)
    groups = [
        signal.genes[signal.get_group_mask(SELECTION.group_correlation)]
        for signal in search.signals
    ]
    q_values = search.compute_signal_q_values(
        np.array([s.compute_group_probability(SELECTION.group_correlation) for s in search.signals])
    )
    passed = [group for group, q in zip(groups, q_values, strict=True) if q <= SELECTION.fdr]
    if all(np.isin(group, causal_genes).any() for group in passed):
        return 0.0
    decisions = evaluate_genes(AftTree(), SELECTION, matrix, search, None, seed)
    return score_discoveries(list_discoveries(decisions), causal_genes)["fdr"]


def measure_independent(expression: Expression, truth: str, rng: np.random.Generator) -> dict:
    """The causal genes are known, so this needs no permutation."""
    matrix, causal_genes, _ = simulate_matrix(expression, truth, rng)
    return {"independent": compute_independent_fdp(matrix, causal_genes, int(rng.integers(2**31)))}


def measure_associations(expression: Expression, truth: str, rng: np.random.Generator) -> dict:
    matrix, causal_genes, gene_risk = simulate_matrix(expression, truth, rng)
    test = AssociationTest(matrix.take_covariates(matrix.adjustment_indices))
    score_matrix = GeneMatrix.from_blocks(
        [expression.scores.T], expression.scores[:0].T, matrix.outcome
    )
    is_permuted = is_permuted_module = np.empty(0, bool)
    if has_signal := bool(len(causal_genes)):
        matrix, is_permuted = permute_half(matrix, causal_genes, rng)
        causal_modules = [
            k
            for k, module in enumerate(expression.modules)
            if truth == "module" and module.genes is causal_genes
        ]
        score_matrix, is_permuted_module = permute_half(score_matrix, np.array(causal_modules), rng)
    is_selected = select_associated(test, matrix)
    row = {
        "associated": estimate_false_fraction(is_selected, is_permuted, has_signal),
        "modules": estimate_false_fraction(
            select_associated(test, score_matrix), is_permuted_module, has_signal
        ),
    }
    if has_signal:
        values = matrix.values[: matrix.gene_count].astype(np.float32)
        correlation = values @ (gene_risk - gene_risk.mean()) / gene_risk.std() / len(gene_risk)
        if (is_target := (np.abs(correlation) >= MIN_POWER_CORRELATION) & ~is_permuted).any():
            row["power"] = is_selected[is_target].mean()
    return row


MEASUREMENTS = {"associations": measure_associations, "independent": measure_independent}


def iter_cohorts(metabric_path: Path | None) -> Iterator[tuple[str, Cohort, tuple[str, ...]]]:
    yield "NKI", load_builtin("nki"), TRUTHS
    yield "glioma", load_builtin("glioma"), ("null",)
    if metabric_path:
        table = pd.read_csv(metabric_path)
        outcome = Outcome(table["time"].to_numpy(), table["event"].to_numpy())
        cohort = Cohort.from_arrays(table.filter(regex="^g_").to_numpy(float), outcome)
        yield "METABRIC", cohort, TRUTHS


def format_table(rows: list[dict]) -> str:
    measures = ("associated", "power", "modules", "independent")
    header = ["Expression", "Outcome", "Cohorts", "Associated FDR", "Power", "Module FDR"]
    lines = [[*header, "Independent FDR"], ["---"] * 7]
    for cell in dict.fromkeys((row["expression"], row["truth"]) for row in rows):
        cell_rows = [row for row in rows if (row["expression"], row["truth"]) == cell]
        columns = [[row[name] for row in cell_rows if name in row] for name in measures]
        means = [format_mean(values) if values else "" for values in columns]
        lines.append([*cell, str(min(Counter(row["list"] for row in cell_rows).values())), *means])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def describe_real_outcome(name: str, cohort: Cohort) -> str:
    analysis = compute_associations(SELECTION, cohort, 0)
    module_count = analysis.module_tests.count_selected(SELECTION.fdr)
    return (
        f"{name}: {analysis.selected_count} of {len(analysis.genes.names)} genes "
        f"({analysis.unadjusted_count} before clinical adjustment), {module_count} of "
        f"{len(analysis.modules)} modules; replication {analysis.replication}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metabric", type=Path)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("results/real-expression.jsonl"))
    parser.add_argument("--lists", nargs="*", choices=MEASUREMENTS, default=list(MEASUREMENTS))
    arguments = parser.parse_args()
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    completed = {tuple(row[key] for key in ROW_KEYS) for row in read_results(arguments.out)}
    cohorts = list(iter_cohorts(arguments.metabric))
    expressions = {name: prepare_expression(cohort) for name, cohort, _ in cohorts}
    cells = [(name, truth) for name, _, truths in cohorts for truth in truths]
    for list_name, seed, (name, truth) in product(arguments.lists, range(arguments.cohorts), cells):
        if (key := (list_name, name, truth, seed)) not in completed:
            rng = np.random.default_rng([seed, *f"{name} {truth}".encode()])
            row = MEASUREMENTS[list_name](expressions[name], truth, rng)
            with arguments.out.open("a") as file:
                print(json.dumps(dict(zip(ROW_KEYS, key, strict=True)) | row), file=file)
    print(format_table(read_results(arguments.out)), end="\n\n")
    for name, cohort, _ in cohorts:
        print(describe_real_outcome(name, cohort))


if __name__ == "__main__":
    main()
