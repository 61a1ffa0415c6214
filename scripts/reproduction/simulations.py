"""DeepSurv's three simulations, where the true risk is known."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from scripts.reproduction.comparison import build_concordance_table, strip_tuned_suffix
from scripts.reproduction.experiment_report import ExperimentReport, select_charts
from scripts.reproduction.workspace import TUNED_LABEL, Workspace
from survbench.config.experiment import ExperimentConfig
from survbench.evaluation.stored import get_evaluation
from survbench.ingest.study import load_experiment_data
from survbench.records import Array
from survbench.report.figures.chart import FIGURE_WIDTH, Chart, Margins, create_panels
from survbench.report.formatting import format_decimal, format_percent
from survbench.report.page import Section
from survbench.store.results import Results

HYPERPARAMETER_NOTE = (
    "`deepsurv` uses survbench's defaults. `deepsurv-tuned` uses the best hyperparameters of a "
    "random search on validation rows, as in the paper, but over our search space. Both are "
    "ensembles of several networks."
)
SAMPLING_NOTE = (
    "The cohort is a new sample from the paper's generating model, so the published C has "
    "independent sampling error."
)


def run_linear(workspace: Workspace) -> ExperimentReport:
    results = workspace.run_and_tune("linear")
    risks = _compute_centred_risks(results)
    errors = {
        f"{model}: absolute error": np.abs(risk - risks["True risk"])
        for model, risk in risks.items()
        if model != "True risk"
    }
    return ExperimentReport(
        [
            build_concordance_table({"": results}, {("", "cox"): 0.793, ("", "deepsurv"): 0.793}),
            _build_error_table({"": results}, {"cox": 4.264118, "deepsurv": 0.002823}),
        ],
        [
            _build_surface_chart(
                workspace, "linear", risks, "figure-1-risk", "Figure 1a-c, the risk surfaces"
            ),
            _build_surface_chart(
                workspace, "linear", errors, "figure-1-error", "Figure 1d-e, their errors"
            ),
        ],
        [
            SAMPLING_NOTE,
            HYPERPARAMETER_NOTE,
            "A Cox log-risk is identified only up to an additive constant, so we centre it "
            "before computing the error. The published error of Cox is evidently not centred: "
            "ten coefficients within 0.1 of the truth would give a centred error below 0.04.",
        ],
    )


def run_gaussian(workspace: Workspace) -> ExperimentReport:
    runs = {f"Peak log({peak})": workspace.run_and_tune(f"gaussian-{peak}") for peak in (5, 10)}
    published = {"cox": 0.493, "rsf": 0.625, "deepsurv": 0.642}
    figures = []
    for peak, results in zip((5, 10), runs.values(), strict=True):
        risks = _compute_centred_risks(results)
        title = f"Figure 2, the risk surfaces with a peak of log({peak})"
        figures.append(
            _build_surface_chart(
                workspace, f"gaussian-{peak}", risks, f"figure-2-peak-{peak}", title
            )
        )
    published_by_run = {
        (title, model): c_index for title in runs for model, c_index in published.items()
    }
    return ExperimentReport(
        [build_concordance_table(runs, published_by_run), _build_error_table(runs, {})],
        figures,
        [
            "The paper states a peak of log(5), and the file that its authors released has "
            "log(10). Both are compared with the published values. The C of the true risk is an "
            "upper bound in expectation.",
            "The search maximises C, which is invariant to the scale of the risk, so it can "
            "increase the squared error.",
            SAMPLING_NOTE,
            HYPERPARAMETER_NOTE,
        ],
    )


def run_treatment(workspace: Workspace) -> ExperimentReport:
    results = workspace.run_and_tune("treatment")
    test_indices, outcomes = results.splits[0].test, results.outcomes
    assert outcomes.arm is not None and outcomes.true_risk is not None
    is_treated, true_risk = outcomes.arm[test_indices] == 1, outcomes.true_risk[test_indices]
    rows, surfaces = [], {"True risk, arm 1": true_risk[is_treated]}
    for fit in results.split_fits:
        if fit.arm_risk is None:
            continue
        control_risk, treated_risk = fit.arm_risk[is_treated].T
        correlation = np.corrcoef(treated_risk, true_risk[is_treated])[0, 1]
        accuracy = np.mean((treated_risk < control_risk) == (true_risk[is_treated] < 0))
        std_ratio = control_risk.std() / treated_risk.std()
        rows.append(
            (
                fit.model,
                format_decimal(std_ratio, ".2f"),
                format_decimal(correlation),
                format_percent(accuracy),
            )
        )
        if fit.model == TUNED_LABEL:
            surfaces[f"{TUNED_LABEL}, arm 0"] = control_risk - control_risk.mean()
            surfaces[f"{TUNED_LABEL}, arm 1"] = treated_risk - control_risk.mean()
    table = Section(
        "arms",
        "Predicted risk under each arm",
        (
            "Model",
            "SD in arm 0 / SD in arm 1",
            "Correlation with the truth, arm 1",
            "Best arm found",
        ),
        tuple(rows),
        lead=("On the test patients of arm 1. The true ratio of the SDs is 0.",),
    )
    covariates = _load_risk_covariates(workspace.load_config("treatment"))[is_treated]
    title = "Figure 3, the risk surface of each arm"
    return ExperimentReport(
        [table, build_concordance_table({"": results}, {})],
        [
            Chart("figure-3", title, "", partial(_plot_risk_surfaces, covariates, surfaces)),
            *select_charts(results, "treatment", None, "curves", "survival by recommendation"),
        ],
        [
            "The paper gives only the figure, and no numbers.",
            "The Gaussian risk of arm 1 is mean-centred, so that each arm is best for some "
            "patients.",
            HYPERPARAMETER_NOTE,
        ],
    )


def _build_error_table(runs: Mapping[str, Results], published: Mapping[str, float]) -> Section:
    rows = []
    for title, results in runs.items():
        for error in get_evaluation(results).truth:
            published_value, centred_mse = (
                published.get(strip_tuned_suffix(error.model)),
                error.centred_mse,
            )
            verdict = (
                ""
                if published_value is None
                else "better"
                if centred_mse and centred_mse <= published_value
                else "miss"
            )
            cells = (
                format_decimal(published_value, ".4f"),
                format_decimal(centred_mse, ".4f"),
                format_decimal(error.correlation),
            )
            rows.append((title, error.model, *cells, verdict))
    header = ("Data", "Model", "Published MSE", "Our centred MSE", "Correlation", "Verdict")
    return Section(
        "risk-error", "Predicted against true risk", header, tuple(rows), text_columns=(0, 1, 5)
    ).without_empty_columns()


def _compute_centred_risks(results: Results) -> dict[str, Array]:
    assert results.outcomes.true_risk is not None
    risks = {"True risk": results.outcomes.true_risk[results.splits[0].test]}
    plotted_fits = (
        fit for fit in results.split_fits if fit.model in ("cox", "deepsurv", TUNED_LABEL)
    )
    risks |= {fit.model: fit.risk for fit in plotted_fits if fit.risk is not None}
    return {name: risk - risk.mean() for name, risk in risks.items()}


def _load_risk_covariates(experiment: ExperimentConfig) -> Array:
    """Return x0 and x1, which determine the true risk, with shape (test patients, 2)."""
    study = load_experiment_data(experiment)
    names = [column.name for column in study.cohort.columns]
    return study.cohort.x[study.splits[0].test][:, [names.index("x0"), names.index("x1")]]


def _build_surface_chart(
    workspace: Workspace, config: str, values: Mapping[str, Array], name: str, title: str
) -> Chart:
    return Chart(
        name,
        title,
        "",
        partial(_plot_risk_surfaces, _load_risk_covariates(workspace.load_config(config)), values),
    )


def _plot_risk_surfaces(covariates: Array, values: Mapping[str, Array]) -> Figure:
    """Plot one point per test patient, with the same colour scale in all panels."""
    column_count = 2 if len(values) == 4 else 3
    figure, axes = create_panels(
        len(values), column_count, FIGURE_WIDTH / column_count, Margins(right=0.55)
    )
    low, high = np.quantile(np.concatenate(list(values.values())), [0.001, 0.999])
    for panel, (name, value) in zip(axes, values.items(), strict=True):
        scatter = panel.scatter(
            *covariates.T, c=value, s=7, lw=0, vmin=low, vmax=high, rasterized=True
        )
        panel.set(title=name, xlabel="x0", ylabel="x1", xlim=(-1, 1), ylim=(-1, 1))
    figure.colorbar(scatter, cax=axes[-1].inset_axes((1.02, 0, 0.04, 1)))
    return figure
