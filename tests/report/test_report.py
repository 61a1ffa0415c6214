"""Tests of every report format, rendered from one set of results."""

import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from scripts.validation.scoring.null_treatment import (
    simulate_null_results,
    simulate_treatment_results,
)
from survbench.evaluation.stored import ensure_evaluation, get_evaluation
from survbench.report.formats.csv import format_csv
from survbench.report.formats.text import format_section
from survbench.report.page import Section
from survbench.report.render import render_report
from survbench.report.sections.scores import build_score_sections
from survbench.report.sections.verdict import format_verdict
from survbench.report.tables import build_dataframes
from survbench.store.coefficients import Coefficient
from survbench.store.genes import Gene, GeneList
from survbench.store.partial import PartialResults
from survbench.store.results import FinalFit, GeneFit
from survbench.store.trials import Trial, TrialHistory
from survbench.warning_records import create_warning

SPECIAL_NAMES = ("=SUM(A1)", "<b>x</b>", "a_b & 5%", "[red]x|y\x1b[2J", r"\input{z}")


def make_gene(name, selected=False, **fields):
    values = (
        {"inclusion": 0.97, "q_value": 0.01} if selected else {"inclusion": 0.2, "q_value": 0.7}
    )
    return Gene(name=name, selected=selected, direction="higher risk", **values, **fields)


def make_gene_fit(model, *genes):
    gene_list = GeneList(rule="calibrated", fdr=0.1, candidates=2000, genes=genes)
    return GeneFit(identity="", model=model, seconds=0, genes=gene_list)


@pytest.fixture(scope="module")
def full_results(cross_validated_results):
    """The study with every fit type, and with names that need escaping."""
    trials = (
        Trial(number=0, settings={"rate": 10.0}, status="failed", failure="diverged"),
        Trial(number=1, settings={"rate": 0.0123456}, status="complete", objective=0.7),
    )
    search = TrialHistory(
        metric="c_index",
        higher_is_better=True,
        sampler="random",
        gap_penalty=0,
        trials=trials,
        best=1,
    )
    ratios = tuple(
        Coefficient(column=name, kind="hazard ratio", ratio=np.inf) for name in SPECIAL_NAMES
    )
    final_fits = (
        FinalFit(identity="", model="cox", seconds=0, coefficients=ratios, trials=search),
        FinalFit(identity="", model="both", seconds=0, diagnostics={"rhat": 1.2, "ess": 30}),
        FinalFit(identity="", model="noise", seconds=0, failure="The loss diverged."),
    )
    group = {"group": "p1", "group_inclusion": 0.99}
    selected = (
        *(make_gene(name, True) for name in SPECIAL_NAMES),
        *(make_gene("p1", True, **group), make_gene("p2", **group)),
        make_gene("metagene 1", True, members=("p3", "-p2")),
    )
    fits_with_notes = [
        fit.model_copy(
            update={
                "notes": (
                    create_warning(
                        "constant", "x7 is constant, to {digits} digits.", digits=fit.split + 0.5
                    ),
                )
            }
        )
        for fit in cross_validated_results.split_fits
    ]
    changes = {
        "split_fits": tuple(fits_with_notes),
        "final_fits": final_fits,
        "gene_fits": (make_gene_fit("both", *selected), make_gene_fit("cox", make_gene("near"))),
        "description": cross_validated_results.description.model_copy(
            update={"symbols": {"p1": "BCL2", "p2": "AURKB"}}
        ),
    }
    return ensure_evaluation(cross_validated_results.model_copy(update=changes))


def collapse_whitespace(text):
    return " ".join(text.split())


def parse_strict_json(results):
    return json.loads(render_report([results], "json"), parse_constant=pytest.fail)


def test_json_is_strict_and_has_public_keys(full_results):
    report = parse_strict_json(full_results)
    public_keys = {
        "metrics": {"model", "metric", "estimate", "low", "high"},
        "comparisons": {"model", "reference", "metric", "difference", "low", "high", "p_adjusted"},
        "genes": {"model", "gene", "inclusion", "selected", "group", "group_inclusion"},
    }
    assert all(keys <= row.keys() for name, keys in public_keys.items() for row in report[name])
    metrics = [row["metric"] for row in report["metrics"] if row["model"] == "cox"]
    assert metrics == ["c_index", "uno_c", "brier", "r2", "auc"]
    assert [row["gene"] for row in report["genes"][:5]] == list(SPECIAL_NAMES)
    assert report["recommendations"] == [] and report["coefficients"][0]["ratio"] is None
    assert all(isinstance(warning, str) for warning in report["warnings"])


@pytest.mark.parametrize("terminal_width", [80, 100])
def test_text_starts_with_verdict_and_fits_terminal(full_results, terminal_width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(terminal_width))
    text = render_report([full_results])
    assert text.splitlines()[2].startswith("both outperforms cox on Harrell's C, by +0.")
    assert max(map(len, text.splitlines())) <= terminal_width
    metrics = get_evaluation(full_results).metrics
    assert all(f"{value.estimate:.3f}" in text for value in metrics if value.metric == "c_index")
    assert "\x1b" not in text and "[red]x|y" in text


def test_text_summarizes_tuning(full_results):
    text = collapse_whitespace(render_report([full_results]))
    assert "1 complete, 1 failed rate: 0.0123" in text


def test_warnings_are_deduplicated_and_actionable(full_results):
    failure, convergence, note = parse_strict_json(full_results)["warnings"]
    assert failure == "noise: 1 fit failed: The loss diverged."
    assert convergence.startswith("both: ") and "1.200" in convergence and "`trees`" in convergence
    assert note.startswith("both, cox, noise and kaplan-meier (20 of 23 fits): x7 is constant")


def test_verdict_follows_adjusted_p(cross_validated_results):
    evaluation = get_evaluation(cross_validated_results)

    def format_with(**changes):
        comparison = evaluation.comparisons[0].model_copy(update=changes)
        return format_verdict(evaluation.model_copy(update={"comparisons": (comparison,)}))

    assert format_with(p_adjusted=0.04).startswith("both outperforms cox")
    assert format_with(p_adjusted=0.06).startswith("No model significantly outperforms cox")
    assert format_with(p_adjusted=0.0, difference=-0.1).startswith("No model outperforms cox")

    significant = evaluation.comparisons[0]
    larger_nonsignificant = significant.model_copy(
        update={"model": "wild", "difference": 0.3, "p_adjusted": 0.2}
    )
    sentence = format_verdict(
        evaluation.model_copy(update={"comparisons": (significant, larger_nonsignificant)})
    )
    assert sentence.startswith("both outperforms") and sentence.endswith(
        "of wild is not significant."
    )


@pytest.mark.parametrize("format", ["text", "markdown", "csv", "latex", "json"])
@pytest.mark.parametrize("finished_count", [0, 7])
def test_partial_run_shows_notice(cross_validated_results, format, finished_count):
    finished_fits = cross_validated_results.split_fits[:finished_count]
    partial = PartialResults(**dict(cross_validated_results), missing_job_count=13).replace_jobs(
        finished_fits
    )
    assert "Partial results: the run has 13 jobs left" in collapse_whitespace(
        render_report([partial], format)
    )


def test_csv_is_rectangular_and_escapes_formulas(full_results):
    rows = list(csv.DictReader(io.StringIO(render_report([full_results], "csv"))))
    assert all(None not in row and None not in row.values() for row in rows)
    assert [row["term"] for row in rows if row["table"] == "genes"][:2] == ["'=SUM(A1)", "<b>x</b>"]
    c_values = [float(row["estimate"]) for row in rows if row["metric"] == "c_index"]
    assert c_values == [
        value.estimate
        for value in get_evaluation(full_results).metrics
        if value.metric == "c_index"
    ]


def test_csv_writer_escapes_text_but_not_numbers():
    cells = ["@x", " =1", "-1+1", "a\rb", "-1", "007", -0.5, np.float64(0.25), np.nan, None]
    header, row = csv.reader(io.StringIO(format_csv(["+id"], [cells])))
    assert header == ["'+id"]
    assert row == ["'@x", "' =1", "'-1+1", "a\nb", "-1", "007", "-0.5", "0.25", "", ""]


def test_markdown_escapes_names(full_results):
    from markdown_it import MarkdownIt

    page = (
        MarkdownIt("commonmark").enable("table").render(render_report([full_results], "markdown"))
    )
    for cell in ("&lt;b&gt;x&lt;/b&gt;", "a_b &amp; 5%", r"\input{z}"):
        assert f">{cell}</td>" in page
    assert "[red]x|y" in page and "<b>" not in page


def test_latex_escapes_names_and_preserves_column_count(full_results):
    latex = render_report([full_results], "latex")
    assert r"a\_b \& 5\%" in latex and r"\textbackslash{}input\{z\}" in latex
    text = latex.split("\n", 1)[1].replace(r"\ifdim\width>", "")
    assert not re.search(r"(?<!\\)[%_]|[<>|\x1b]", text)
    for body in re.findall(r"\\toprule(.*?)\\bottomrule", latex, re.DOTALL):
        assert len({row.count(" & ") for row in body.split(r"\\")[:-1]}) == 1


def test_multiple_runs_get_one_column_each(cross_validated_results):
    other = simulate_null_results("fixed", "random", 0)
    other = other.model_copy(update={"config": other.config.model_copy(update={"name": "trial_2"})})
    cells = [
        f"{get_evaluation(results).metrics[index].estimate:.3f}"
        for results, index in ((cross_validated_results, 5), (other, 0))
    ]
    assert re.search(
        rf"cox +{cells[0]} \S+ +{cells[1]} ", render_report([cross_validated_results, other])
    )
    assert r"Model & study & trial\_2 \\" in render_report(
        [cross_validated_results, other], "latex"
    )
    assert [
        report["name"]
        for report in json.loads(
            render_report([cross_validated_results, cross_validated_results], "json")
        )
    ] == ["study"] * 2


def test_treatment_reports_assumption_and_unreached_median():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(400, 2)), rng.integers(2, size=400)
    results = ensure_evaluation(
        simulate_treatment_results(x, arm, 0.3 * x[:, 0] - 3.5, "kfold", rng)
    )
    assert "no unmeasured confounding" in collapse_whitespace(render_report([results]))
    text = render_report([results], "markdown")
    assert (
        "no unmeasured confounding" in text and "cox assigns all patients to the same arm" in text
    )
    assert "not reached" in text and "identical policy" in text
    assert "Trees and networks can individualise treatment" in text
    row = parse_strict_json(results)["recommendations"][0]
    assert (
        row["median_followed"] is row["median_not_followed"] is None and 0 < row["logrank_p"] <= 1
    )


def test_empty_dataframes_have_columns(full_results):
    dataframes = build_dataframes(full_results)
    assert dataframes["recommendations"].empty and "logrank_p" in dataframes["recommendations"]
    assert dataframes["trials"]["chosen"].tolist() == [False, True]
    c_values = dataframes["splits"].query("model == 'cox' and metric == 'c_index'")["value"]
    assert c_values.mean() == pytest.approx(dataframes["metrics"]["estimate"][5])


def test_text_report_avoids_heavy_imports():
    code = (
        "import sys, survbench.report.render, survbench.report.formats.text;"
        "print({'pandas', 'scipy', 'jax', 'numba', 'matplotlib', 'lifelines'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("extra_count", "is_shown"), [(1, True), (2, True), (3, False)])
def test_row_limit_tolerance(extra_count, is_shown):
    rows = tuple((f"row{index}",) for index in range(1 + extra_count))
    text = format_section(Section("genes", "Genes", ("Gene",), rows, max_terminal_rows=1))
    assert ("row1" in text, f"list {extra_count} more" in text) == (is_shown, not is_shown)


@pytest.mark.parametrize(
    ("low", "p", "is_explained"), [(0.001, 0.09, True), (0.001, 0.04, False), (-0.001, 0.09, False)]
)
def test_interval_and_holm_discrepancy_is_explained(cross_validated_results, low, p, is_explained):
    evaluation = get_evaluation(cross_validated_results)
    comparison = evaluation.comparisons[0].model_copy(update={"low": low, "p_adjusted": p})
    section = next(
        build_score_sections(evaluation.model_copy(update={"comparisons": (comparison,)}))
    )
    assert ("For both the interval excludes 0" in " ".join(section.notes)) == is_explained


def test_missing_settings_and_intervals_are_described(full_results):
    assert "This fit provides no confidence intervals or p-values." in render_report(
        [full_results], "markdown"
    )
    search = full_results.final_fits[0].trials
    trials = [trial.model_copy(update={"settings": {"penalty": None}}) for trial in search.trials]
    search = search.model_copy(update={"trials": trials})
    final = full_results.final_fits[0].model_copy(update={"trials": search})
    assert "penalty: default" in render_report(
        [full_results.model_copy(update={"final_fits": (final,)})]
    )


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ((1.359, 1.00157, 1.845), "1.359 1.002 to 1.845"),
        ((1.359, 1.0002, 1.845), "1.359 1.00020 to 1.845"),
        ((0.99974, 0.99947, 0.99999), "0.99974 0.99947 to 0.99999"),
    ],
)
def test_ratios_near_one_get_extra_decimals(cross_validated_results, ratios, expected):
    values = dict(zip(("ratio", "low", "high"), ratios, strict=True))
    row = Coefficient(column="x", kind="hazard ratio", **values)
    final = FinalFit(identity="", model="cox", seconds=0, coefficients=(row,))
    results = cross_validated_results.model_copy(update={"final_fits": (final,)})
    assert expected in render_report([results], "markdown").replace(" | ", " ")
