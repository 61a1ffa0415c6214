"""Observed false discovery rate and power of gene selection, against three baseline rules.

    python -m scripts.validation.selection.calibrate [--cohorts 100] [--cells 0 1 ...]

Each cohort's result is appended to --out, and a second run resumes from it. Delete that
file after changing the code. The NKI scenarios need the `paper` extra.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import chdtrc

from scripts.validation.selection.cells import (
    BASELINE_SCENARIOS,
    CAUSAL_GENE_COUNTS,
    SCENARIOS,
    Scenario,
    simulate_cohort,
)
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig
from survbench.data.cohort import Cohort
from survbench.models.bart.model import AftTree, CphTree, WeibullTree
from survbench.models.linear.penalised import CoxLasso
from survbench.preprocessing.features import build_candidates, fit_preprocessor
from survbench.preprocessing.screening import compute_likelihood_ratios
from survbench.records import Array
from survbench.selection.calibrated import GeneDecision, evaluate_genes
from survbench.selection.independent_genes import build_gene_matrix
from survbench.selection.paper import select_with_paper_rule
from survbench.selection.search import run_stepwise_search
from survbench.stats.multiple_testing import adjust_benjamini_hochberg

TREE_MODELS = {"cph-tree": CphTree(), "weibull-tree": WeibullTree(), "aft-tree": AftTree()}
BASELINE_RULES = ["Cox + BH", "Lasso", "Paper's rule"]
Discoveries = list[list[int]]
"""One list per discovery: the selected gene, then the other members of its group."""


def list_discoveries(decisions: list[GeneDecision]) -> Discoveries:
    lead_genes = [decision.gene for decision in decisions if decision.selected]
    return [
        [j, *(member.gene for member in decisions if member.group == j != member.gene)]
        for j in lead_genes
    ]


def iter_discoveries(
    scenario: Scenario, cohort: Cohort, seed: int
) -> Iterator[tuple[str, Discoveries]]:
    selection = SelectionConfig()
    # The search does not depend on the model, so the three BART models share one.
    matrix, _ = build_gene_matrix(build_candidates(PreprocessingConfig(), cohort))
    search = run_stepwise_search(matrix)
    for name, model in TREE_MODELS.items():
        decisions = evaluate_genes(model, selection, matrix, search, None, seed)
        yield name, list_discoveries(decisions)

    if scenario in BASELINE_SCENARIOS:
        ratios = compute_likelihood_ratios(cohort.x[:, : scenario.gene_count], cohort.outcome)
        passed = adjust_benjamini_hochberg(chdtrc(1, ratios)) <= selection.fdr
        yield "Cox + BH", [[int(j)] for j in np.flatnonzero(passed)]
        indices_by_name = {
            column.name: [j] for j, column in enumerate(cohort.columns[: scenario.gene_count])
        }
        lasso = CoxLasso().fit(
            fit_preprocessor(PreprocessingConfig(), cohort).transform_cohort(cohort), seed
        )
        weights = lasso.predictor.weights[: scenario.gene_count]
        yield "Lasso", [[int(j)] for j in np.flatnonzero(weights)]
        model = AftTree(trees=40, warmup=5000, draws=5000, chains=1)
        genes = select_with_paper_rule(
            model, PreprocessingConfig(screen=200), selection, cohort, seed
        )
        yield "Paper's rule", [indices_by_name[gene.name] for gene in genes if gene.selected]


def score_discoveries(groups: Discoveries, causal_genes: Array) -> dict[str, float]:
    """Return the false discovery proportion by group and by lead gene alone, and the power."""
    discovery_count, causal_set = max(len(groups), 1), set(causal_genes.tolist())
    return {
        "fdr": sum(causal_set.isdisjoint(group) for group in groups) / discovery_count,
        "strict": sum(group[0] not in causal_set for group in groups) / discovery_count,
        "power": len(causal_set & {gene for group in groups for gene in group})
        / max(len(causal_set), 1),
    }


def read_results(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run_scenarios(scenarios: list[Scenario], cohort_count: int, path: Path) -> None:
    completed = {(row["cell"], row["seed"]) for row in read_results(path)}
    path.parent.mkdir(parents=True, exist_ok=True)
    for scenario in scenarios:
        for seed in range(cohort_count):
            if (scenario.name, seed) not in completed:
                cohort, causal_genes = simulate_cohort(scenario, seed)
                rules = {
                    rule: score_discoveries(groups, causal_genes)
                    for rule, groups in iter_discoveries(scenario, cohort, seed)
                }
                row = {"cell": scenario.name, "seed": seed, "censored": 1 - cohort.event.mean()}
                with path.open("a") as file:
                    print(json.dumps(row | rules), file=file)


def format_table(
    rows: list[dict], scenarios: list[Scenario], rules: list[str], strict: bool
) -> str:
    """Format a Markdown table of FDR (SE), followed by power (SE) if any gene is causal."""
    header = ["Patients", "Genes", "Expression", "Real genes", "Censored", "Cohorts", *rules]
    header += ["Strict FDR"] * strict
    lines = [header, ["---"] * len(header)]
    for scenario in scenarios:
        if not (scenario_rows := [row for row in rows if row["cell"] == scenario.name]):
            continue
        line = [
            f"{scenario.patient_count:,}",
            f"{scenario.gene_count:,}",
            scenario.expression,
            scenario.truth,
        ]
        line += [
            f"{np.mean([row['censored'] for row in scenario_rows]):.0%}",
            str(len(scenario_rows)),
        ]
        metrics = ["fdr"] + ["power"] * (CAUSAL_GENE_COUNTS[scenario.truth] > 0)
        for rule in rules:
            line.append(
                " / ".join(
                    format_mean([row[rule][metric] for row in scenario_rows]) for metric in metrics
                )
            )
        if strict:
            strict_fdrs = [
                np.mean([row[name]["strict"] for row in scenario_rows]) for name in TREE_MODELS
            ]
            line.append(f"{max(strict_fdrs):.2f}")
        lines.append(line)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_mean(values: list[float]) -> str:
    return f"{np.mean(values):.2f} ({np.std(values) / max(len(values) - 1, 1) ** 0.5:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--cells", type=int, nargs="*", default=range(len(SCENARIOS)))
    parser.add_argument("--out", type=Path, default=Path("results/selection.jsonl"))
    arguments = parser.parse_args()
    run_scenarios([SCENARIOS[k] for k in arguments.cells], arguments.cohorts, arguments.out)
    rows = read_results(arguments.out)
    print(format_table(rows, SCENARIOS, list(TREE_MODELS), strict=True), end="\n\n")
    print(format_table(rows, BASELINE_SCENARIOS, ["aft-tree", *BASELINE_RULES], strict=False))


if __name__ == "__main__":
    main()
