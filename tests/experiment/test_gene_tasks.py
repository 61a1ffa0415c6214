import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import yaml

import survbench
from survbench.selection import independent_genes

TREE_SETTINGS = {"trees": 5, "warmup": 10, "draws": 10, "chains": 1, "screen": 5}


def run_study(directory, gene_count, models, **selection):
    """Run a study whose first 12 columns are a prognostic module, if it has that many."""
    rng = np.random.default_rng(0)
    x, factor = rng.normal(size=(200, gene_count)), rng.normal(size=200)
    x[:, :12] += 1.5 * factor[:, None] * (gene_count > 12)
    table = pd.DataFrame(x).add_prefix("g").rename(columns={"g0": "=<b>g0"})
    table = table.assign(age=rng.normal(size=200), died=rng.random(200) < 0.8)
    table["time"] = rng.exponential(size=200) / np.exp(0.8 * factor)
    table.to_csv(directory / "cohort.csv", index=False)
    members = {"UP": range(1, 12), "OTHER": range(50, 80), "ABSENT": range(900, 910)}
    lines = ["\t".join([name, "", *(f"g{j}" for j in genes)]) for name, genes in members.items()]
    (directory / "sets.gmt").write_text("\n".join(lines))
    config = {
        "dataset": {"path": "cohort.csv", "time": "time", "event": "died", "clinical": ["age"]},
        "splits": {"folds": 2},
        "selection": {"chains": 2, "warmup": 300, "draws": 300} | selection,
        "models": models,
    }
    (directory / "study.yaml").write_text(yaml.safe_dump(config))
    return survbench.run(directory / "study.yaml", out=directory / "study.h5", workers=1)


@pytest.fixture(scope="module")
def expression_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("expression")
    run_study(directory, 250, {"cox": {"screen": 3}}, gene_sets="sets.gmt")
    return survbench.load(directory / "study.h5")


def test_expression_study_has_all_lists_without_a_tree_model(expression_study):
    associations, modules = expression_study.associations, expression_study.modules
    assert list(associations)[:9] == [
        *(
            "gene",
            "hazard_ratio",
            "low",
            "high",
            "p_value",
            "q_value",
            "selected",
            "shape",
            "module",
        )
    ]
    assert list(modules)[:8] == [
        *("module", "members", "hazard_ratio", "low", "high", "q_value", "selected", "inclusion")
    ]
    assert len(associations) == 250 and associations.selected[:12].all()
    assert set(associations.gene[associations.module == "module 1"]) == set(modules.members[0])
    assert modules.selected[0] and modules.inclusion[0] > 0.9
    enrichment = expression_study.enrichment
    assert dict(zip(enrichment.gene_set, enrichment.selected, strict=True)) == {
        "UP": True,
        "OTHER": False,
    }
    assert set(expression_study.genes.model) == {"aft-tree"}


def test_every_format_has_the_lists(expression_study, tmp_path):
    report = json.loads(expression_study.report("json"))
    assert len(report["associations"]) == 250 and len(report["modules"][0]["members"]) == 12
    assert report["association_summary"]["selected_unadjusted"] >= 12
    rows = list(csv.DictReader(io.StringIO(expression_study.report("csv"))))
    terms = [row["term"] for row in rows if row["table"] == "associations"]
    assert len(terms) == 250 and "'=<b>g0" in terms
    assert "Associated genes" in expression_study.report()
    html = expression_study.report("html")
    assert "&lt;b&gt;g0" in html and "<b>g0" not in html
    assert all(title in html for title in ("Volcano plot", "Lead genes", "Gene set enrichment"))


def test_clinical_table_speaks_of_predictors(tmp_path):
    results = run_study(tmp_path, 5, {"cox": {}})
    assert len(results.associations) == 5 and results.modules.empty and results.genes.empty
    text = results.report("markdown")
    assert "Associated predictors" in text and " gene" not in text.lower()


def test_tree_models_share_one_search_and_one_table(tmp_path, monkeypatch):
    row_counts, run_search = [], independent_genes.run_stepwise_search

    def record_search(matrix, **options):
        row_counts.append(matrix.row_count)
        return run_search(matrix, **options)

    monkeypatch.setattr(independent_genes, "run_stepwise_search", record_search)
    models = {"a": TREE_SETTINGS | {"type": "aft-tree"}}
    models["b"] = models["a"] | {"screen": 4}
    results = run_study(tmp_path, 8, models)
    assert row_counts == [200, 100, 100]
    assert results.genes.groupby("model").size().to_dict() == {"a": 5, "b": 4}
    assert results.report("markdown").count("Independent predictors") == 1
    run_study(tmp_path, 8, models | {"cox": {}})
    assert len(row_counts) == 3


def test_missing_gene_set_file_is_refused_before_fitting(tmp_path):
    with pytest.raises(survbench.InputError, match=r"absent\.gmt"):
        run_study(tmp_path, 5, {"cox": {}}, gene_sets="absent.gmt")
    assert not list(tmp_path.glob("study.h5*"))


def test_batch_that_defines_the_splits_is_still_adjusted_for(tmp_path):
    rng = np.random.default_rng(0)
    study = rng.integers(3, size=300)
    table = pd.DataFrame(rng.normal(size=(300, 20)) + study[:, None]).add_prefix("g")
    table = table.assign(study=np.array(["a", "b", "c"])[study], died=rng.random(300) < 0.8)
    table["time"] = rng.exponential(size=300) / np.exp(study)
    table.to_csv(tmp_path / "cohort.csv", index=False)
    dataset = {"path": "cohort.csv", "time": "time", "event": "died", "batch": "study"}
    config = {"dataset": dataset, "splits": {"column": "study"}, "models": {"cox": {}}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config))
    results = survbench.run(tmp_path / "study.yaml", out=tmp_path / "study.h5", workers=1)
    assert not results.associations.selected.any()
    assert "adjusted for study" in results.report("markdown")
