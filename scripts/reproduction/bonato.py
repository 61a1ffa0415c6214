"""Bonato et al.'s breast and brain protocols."""

from collections.abc import Mapping
from functools import partial
from statistics import mean

import numpy as np

from scripts.reproduction.bonato_figures import (
    TREE_MODELS,
    plot_auc_curves,
    plot_inclusion_probabilities,
    plot_score_boxplots,
)
from scripts.reproduction.comparison import (
    PublishedValue,
    compare_with_published,
    format_published_value,
    get_metric_values,
)
from scripts.reproduction.experiment_report import ExperimentReport, select_charts
from scripts.reproduction.workspace import Workspace
from survbench.evaluation.stored import get_evaluation
from survbench.metrics.registry import get_metric_title
from survbench.report.figures.chart import Chart
from survbench.report.formatting import format_decimal, format_estimate, format_time_point
from survbench.report.gene_lists import get_gene_lists
from survbench.report.page import Section
from survbench.report.sections.scores import format_metric
from survbench.store.genes import GeneList
from survbench.store.results import Results

PUBLISHED_BREAST_METRICS: dict[str, dict[str, PublishedValue]] = {
    "brier": {"aft-tree": 0.158, "weibull-tree": 0.160, "cph-tree": 0.164}
    | {"coxboost": 0.162, "bagging": 0.165},
    "r2": {"aft-tree": 0.141, "coxboost": 0.145, "rsf": 0.146},
    "c_index": dict.fromkeys(TREE_MODELS, (0.582, 0.598))
    | {"lognormal": 0.603, "coxboost": 0.600, "cforest": 0.583, "cox-lasso": 0.582, "rsf": 0.571},
}
PUBLISHED_BRAIN_METRICS: dict[str, dict[str, PublishedValue]] = {
    "brier": dict.fromkeys(TREE_MODELS, 0.11),
    "r2": {"aft-tree": 0.212, "cph-tree": 0.218, "coxboost": 0.218, "cforest": 0.214, "rsf": 0.212},
    "c_index": dict.fromkeys(TREE_MODELS, (0.608, 0.618))
    | {"aft-tree": 0.618, "cforest": 0.614, "rsf": 0.609, "bagging": 0.601},
}
PUBLISHED_BREAST_GENES = {"cph-tree": (9, ""), "weibull-tree": (7, ""), "aft-tree": (12, "")}
PUBLISHED_BRAIN_GENES = {
    "cph-tree": (3, "grade, metagenes 52 and 99"),
    "weibull-tree": (5, "grade, age, metagenes 99, 82 and 52"),
    "aft-tree": (5, "grade, age, metagenes 99, 82 and 52"),
}
MAX_LISTED_GENES = 8
SCORING_DIFFERENCES = (
    "Our C is Harrell's. The paper's C counts all pairs of patients, and on the breast cohort is "
    "much lower than Harrell's. A `better` verdict for C reflects the different definition, not "
    "a better model.",
    "Our Brier score weights by the censoring curve, where the paper's text names the survival "
    "curve. The paper does not say over which times it averages, and the score depends on that.",
    "Our R2 comes from a Cox model of the predicted risk for every model, so that models can be "
    "compared. The paper uses each model's own family.",
    "Inclusion probabilities depend on the leaf prior and on MCMC mixing. Our prior scales and "
    "sampler differ from the paper's.",
    "Blank published values are only in the paper's supplement, which we did not use.",
)


def run_breast(workspace: Workspace) -> ExperimentReport:
    results, calibrated_results = (
        workspace.run_config("breast"),
        workspace.run_config("breast-genes"),
    )
    brier = {model: value.median for model, value in get_metric_values(results, "brier").items()}
    tree_brier, penalised_brier = (
        np.array([brier[model] for model in models], dtype=float).mean()
        for models in (TREE_MODELS, ("cox-lasso", "cox-ridge"))
    )
    brier_note = (
        "The paper finds the tree models' median Brier score about 10% below the lasso's and the "
        f"ridge's. Here the difference is {tree_brier / penalised_brier - 1:+.1%}."
    )
    brier_table, *other_tables = _build_metric_tables(results, PUBLISHED_BREAST_METRICS)
    return ExperimentReport(
        [
            brier_table._replace(notes=(brier_note,)),
            *other_tables,
            _build_gene_table(results, calibrated_results, PUBLISHED_BREAST_GENES),
        ],
        _build_common_charts(results, "inclusion", "inclusion probabilities"),
        [
            "The public file has 4,919 of the paper's 5,057 genes, and does not name them, so the "
            "paper's BCL2 and STK12 cannot be identified.",
            "The paper does not say which genes its other models were given. Ours are the top 200 "
            "for the three forests, and all genes for the lasso, the ridge and CoxBoost.",
            *SCORING_DIFFERENCES,
        ],
    )


def run_brain(workspace: Workspace) -> ExperimentReport:
    results, calibrated_results = workspace.run_config("brain"), workspace.run_config("brain-genes")
    description, tree_model = results.description, "aft-tree"
    return ExperimentReport(
        [
            *_build_metric_tables(results, PUBLISHED_BRAIN_METRICS),
            _build_auc_table(results),
            _build_gene_table(results, calibrated_results, PUBLISHED_BRAIN_GENES)._replace(
                title="Table 1: selected columns"
            ),
        ],
        [
            *_build_common_charts(results, "figure-1", "Figure 1, inclusion probabilities"),
            *select_charts(
                results, "dependence", tree_model, "figure-2-left", "Figure 2, partial dependence"
            ),
            *select_charts(
                results, "nomogram", tree_model, "figure-2-right", "Figure 2, the nomogram"
            ),
            Chart(
                "figure-3", "Figure 3, time-dependent AUC", "", partial(plot_auc_curves, results)
            ),
        ],
        [
            "The paper's 734 patients and 11,911 genes are not public. We substitute "
            f"{description.patients} patients and {description.genes:,} genes from six "
            "studies in GlioVis. The verdicts therefore compare two cohorts, and our metagene "
            "numbering differs from the paper's. "
            'The published Brier score is "around 0.11" for every model.',
            "Each gene is centred within its study. The paper normalised batches in JMP Genomics.",
            "The linear models take age, grade and the top 10 metagenes. Age and grade are not "
            "penalised in the lasso, the ridge and CoxBoost.",
            "Partial dependence is computed for restricted mean survival, which needs no "
            "extrapolation.",
            *SCORING_DIFFERENCES,
        ],
    )


def _build_metric_tables(
    results: Results, published: Mapping[str, Mapping[str, PublishedValue]]
) -> list[Section]:
    horizon = format_time_point(get_evaluation(results).times[-1], results.description.time_unit)
    return [
        Section(
            metric,
            f"{get_metric_title(metric)}{f' up to {horizon}' if metric == 'brier' else ''}, "
            f"over {len(results.splits)} splits",
            ("Model", "Published median", "Our median (quartiles)", "Our mean (95%)", "Verdict"),
            tuple(
                (
                    model,
                    format_published_value(published_by_model.get(model)),
                    format_estimate(value.median, value.lower_quartile, value.upper_quartile),
                    format_metric(value),
                    compare_with_published(published_by_model.get(model), value),
                )
                for model, value in get_metric_values(results, metric).items()
            ),
            text_columns=(0, 4),
        )
        for metric, published_by_model in published.items()
    ]


def _build_auc_table(results: Results) -> Section:
    auc = get_metric_values(results, "auc")
    rows = []
    for tree_model, linear_model in TREE_MODELS.items():
        auc_differences = np.subtract(
            *np.array([auc[tree_model].by_split, auc[linear_model].by_split], dtype=float)
        )
        medians = (
            format_decimal(auc[tree_model].median),
            linear_model,
            format_decimal(auc[linear_model].median),
        )
        verdict = "agrees" if (auc_differences > 0).mean() >= 0.75 else "miss"
        rows.append(
            (
                tree_model,
                *medians,
                f"{(auc_differences > 0).sum()} of {len(auc_differences)}",
                verdict,
            )
        )
    return Section(
        "auc",
        "Time-averaged AUC",
        (
            "Tree model",
            "Median",
            "Linear model",
            "Its median",
            "Splits won by the trees",
            "Verdict",
        ),
        tuple(rows),
        lead=(
            "The paper finds each tree model above its linear counterpart, and gives no numbers. "
            "We count a higher AUC in at least 75% of the splits as agreement.",
        ),
        text_columns=(0, 2, 5),
    )


def _build_gene_table(
    results: Results, calibrated_results: Results, published: Mapping[str, tuple[int, str]]
) -> Section:
    default_gene_lists = get_gene_lists(calibrated_results)
    return Section(
        "genes",
        "Selected genes",
        ("Model", "Published", "Its rule", "Verdict", "Permuted outcomes", "Our default rule"),
        tuple(
            (
                model,
                "{}: {}".format(*published[model]).removesuffix(": "),
                _format_selected_genes(gene_list),
                "agrees" if 0.5 <= len(gene_list.selected) / published[model][0] <= 2 else "miss",
                f"{mean(gene_list.permuted_picks):.1f} "
                f"({min(gene_list.permuted_picks)} to {max(gene_list.permuted_picks)})",
                _format_selected_genes(default_gene_lists[model])
                if model in default_gene_lists
                else "failed",
            )
            for model, gene_list in get_gene_lists(results).items()
        ),
        lead=(
            "At a false discovery rate of 10%. Counts agree if they are within a factor of two. "
            "The fifth column is the mean (range) of the number that the paper's rule selects "
            "with permuted outcomes. Our default rule never lists clinical columns.",
        ),
        notes=tuple(
            dict.fromkeys(
                f"Our default rule notes: {note.format_message()}"
                for gene_list in default_gene_lists.values()
                for note in gene_list.notes
            )
        ),
        text_columns=(0, 1, 2, 3, 5),
    )


def _format_selected_genes(gene_list: GeneList) -> str:
    names = [gene.name for gene in gene_list.selected]
    ellipsis = ", ..." if len(names) > MAX_LISTED_GENES else ""
    return f"{len(names)}: {', '.join(names[:MAX_LISTED_GENES])}{ellipsis}" if names else "0"


def _build_common_charts(results: Results, name: str, title: str) -> list[Chart]:
    return [
        Chart(
            "scores", "Brier, R2 and C over the splits", "", partial(plot_score_boxplots, results)
        ),
        Chart(name, title, "", partial(plot_inclusion_probabilities, results)),
    ]
