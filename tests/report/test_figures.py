import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.report.figures import build_charts, save_figures
from survbench.report.figures.chart import truncate_label
from survbench.report.figures.fitting import build_fitting_charts
from survbench.report.figures.nomogram_scales import (
    build_outcome_scales,
    build_predictor_scales,
    find_monotone_segments,
)
from survbench.report.figures.survival import assign_risk_groups
from survbench.stats.curves import estimate_kaplan_meier
from survbench.store.effects import Effects, Nomogram, PartialDependence
from survbench.store.trials import Trial, TrialHistory


def draw_chart(results, name, model=None) -> Figure:
    return next(
        chart for chart in build_charts(results) if (chart.name, chart.model) == (name, model)
    ).draw()


def test_risk_tertiles_are_invariant_to_split_scale(results):
    group = assign_risk_groups(results, "cox")
    assert np.ptp(np.bincount(group)) <= 6
    rescaled = [
        fit.model_copy(update={"risk": 100 * fit.split + fit.risk * (1 + fit.split)})
        for fit in results.split_fits
    ]
    np.testing.assert_array_equal(assign_risk_groups(results.replace_jobs(rescaled), "cox"), group)


def test_risk_group_curves_and_numbers_at_risk(results):
    (panel,) = draw_chart(results, "risk-groups", "cox").axes
    group, time, event = (
        assign_risk_groups(results, "cox"),
        results.outcomes.time,
        results.outcomes.event,
    )
    texts = [text.get_text() for text in panel.texts]
    for index, (name, line) in enumerate(zip(("Low", "Middle", "High"), panel.lines, strict=True)):
        expected = estimate_kaplan_meier(Outcome(time[group == index], event[group == index]))
        np.testing.assert_allclose(line.get_ydata(), expected.evaluate_at(line.get_xdata()))
        at_risk = [str((time[group == index] >= tick).sum()) for tick in panel.get_xticks()]
        assert texts[texts.index(name) + 1 :][: len(at_risk)] == at_risk
    low, _, high = (np.interp(20, *line.get_data()) for line in panel.lines)
    assert low > high + 0.3


def test_fdr_line_separates_selected_genes(results):
    (panel,) = draw_chart(results, "inclusion", "aft-tree").axes
    names = [tick.get_text() for tick in panel.get_yticklabels()]
    assert names == ["<script>alert(1)</script>", "cost $_{ in $"]
    assert panel.lines[-1].get_ydata()[0] == 0.5


def test_nomogram_scales_reproduce_survival():
    def make_dependence(name, values, risk, levels=()):
        return PartialDependence(
            column=name, values=values, risk=risk, mean_survival=risk, levels=levels
        )

    total = np.linspace(0, 3, 200)
    survival = np.exp(-0.1 * np.exp(total))
    nomogram = Nomogram(
        r2=1, patients=9, total=total, mean_survival=10 * survival, survival={"5": survival}
    )
    terms = (
        make_dependence("age", (40, 60, 80), (1, 2, 3)),
        make_dependence("sex", (0, 1), (0, 1), ("f", "m")),
    )
    effects = Effects(horizon=10, dependence=terms)
    scales = build_predictor_scales(effects, nomogram, {})
    scales += build_outcome_scales(effects, nomogram, [5], "years", is_incidence=False)
    positions = {scale.name: {text: position for position, text in scale.ticks} for scale in scales}
    assert (positions["age"]["60"], positions["age"]["80"], positions["sex"]["m"]) == (50, 100, 50)
    points_per_unit = 100 / positions["Total points"]["100"]
    median_points = positions["Event-free at 5 years"]["50%"] * points_per_unit
    assert median_points == pytest.approx(50 * np.log(10 * np.log(2)), abs=0.1)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([0, 30, 100], [(0, 2)]),
        ([60, 20, 0, 30, 100], [(0, 2), (2, 4)]),
        ([2, 0, 50, 49, 100], [(0, 4)]),
        ([0, 80, 10, 100], [(0, 1), (1, 2), (2, 3)]),
    ],
)
def test_find_monotone_segments(points, expected):
    assert find_monotone_segments(np.array(points, dtype=float)) == expected


def test_trials_and_training_curves(results):
    trials = (
        Trial(number=0, settings={}, status="failed", failure="diverged"),
        Trial(number=1, settings={}, status="complete", objective=0.20),
        Trial(number=2, settings={}, status="pruned", objective=0.10),
        Trial(number=3, settings={}, status="complete", objective=0.18),
    )
    search = TrialHistory(
        metric="brier", higher_is_better=False, sampler="tpe", gap_penalty=0, trials=trials, best=3
    )
    losses = {"training loss": np.array([[3, 2, 1, np.nan], [3, 2, np.nan, np.nan]])}
    fit = results.final_fits[0].model_copy(update={"trials": search, "traces": losses})
    trial_chart, training_chart = build_fitting_charts(results.replace_jobs([fit]))
    np.testing.assert_array_equal(
        trial_chart.draw().axes[0].lines[0].get_ydata(), [np.nan, 0.2, 0.2, 0.18]
    )
    assert [len(line.get_xdata()) for line in training_chart.draw().axes[0].lines] == [3, 3]


@pytest.mark.parametrize(
    ("suffix", "signature"), [("png", b"\x89PNG"), (".SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_figure_paths_are_unique_and_inside_output_directory(results, tmp_path, suffix, signature):
    traced_fit = next(fit for fit in results.final_fits if fit.traces)
    fits = [
        traced_fit.model_copy(update={"model": model, "effects": None})
        for model in ("../A", "a", "$")
    ]
    paths = save_figures(results.replace_jobs(fits), tmp_path / "new", suffix)
    assert [path.stem for path in paths] == ["traces-a", "traces-a-2", "traces"]
    assert set(tmp_path.rglob("*.*")) == set(paths)
    assert all(path.read_bytes().startswith(signature) for path in paths)


def test_unknown_figure_format_raises(results, tmp_path):
    with pytest.raises(InputError, match="png, svg, pdf"):
        save_figures(results, tmp_path, "bmp")


def test_figures_are_isolated_from_user_rcparams(results):
    default_output = build_charts(results)[0].render_image("svg")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        styled_output = build_charts(results)[0].render_image("svg")
        assert matplotlib.rcParams["font.size"] == 30
    assert default_output == styled_output


def test_label_truncation_and_control_characters():
    assert truncate_label("a\x00b\nc") == "a b c"
    assert truncate_label("expression_of_the_gene_BRCA1", 13) == "expres…_BRCA1"
