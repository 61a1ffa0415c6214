"""The table in docs/outcomes.md equals the declared capabilities."""

from dataclasses import astuple
from pathlib import Path

from survbench.data.capabilities import TITLES
from survbench.metrics.registry import HORIZON_METRICS, METRICS, PRIMARY_METRIC
from survbench.models.registry import BUILT_IN_MODELS, load_model_class
from survbench.selection import associations, independent_genes
from survbench.treatment import arm_predictions

PAGE = Path(__file__).parents[3] / "docs" / "outcomes.md"


def format_support_table():
    models = {}
    for name in BUILT_IN_MODELS:
        model = load_model_class(name).model_construct(estimator="lifelines.CoxPHFitter")
        capabilities = model.get_study_capabilities()
        models.setdefault(capabilities, []).append(f"`{name}`")
    metrics = METRICS | HORIZON_METRICS
    (other_metrics,) = {
        each.capabilities for name, each in metrics.items() if name != PRIMARY_METRIC
    }
    rows = {", ".join(names): capabilities for capabilities, names in models.items()} | {
        "The C-index": metrics[PRIMARY_METRIC].capabilities,
        "All other metrics": other_metrics,
        "Associated genes and modules": associations.CAPABILITIES,
        "Independent genes": independent_genes.CAPABILITIES,
        "Treatment recommendations": arm_predictions.CAPABILITIES,
    }
    lines = [
        ["Model or analysis", *(title.capitalize() for title in TITLES.values())],
        ["---"] * (1 + len(TITLES)),
        *(
            [name, *("yes" if is_supported else "no" for is_supported in astuple(capabilities))]
            for name, capabilities in rows.items()
        ),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def test_table_matches_declared_capabilities():
    table = format_support_table()
    assert table + "\n" in PAGE.read_text(), f"replace the table with:\n{table}"
