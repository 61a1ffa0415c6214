"""DataFrames as input, and the output that a notebook or a script sees."""

import pandas as pd
import pytest

import survbench
from survbench.errors import InputError
from survbench.experiment import task


def build_config(table, **keys):
    dataset = {"path": table, "time": "months", "event": "died", "id": "patient"}
    return {"dataset": dataset, "models": ["cox"], "splits": {"folds": 2}} | keys


def test_dataframe_matches_file_and_resumes(workspace, monkeypatch):
    expected = survbench.run(build_config("cohort.csv"), "file.h5", workers=1)
    table = workspace.table.astype({"stage": "category"}).set_index("patient")
    original = table.copy()
    file = survbench.run(build_config(table), "frame.h5", workers=1)
    pd.testing.assert_frame_equal(file.metrics, expected.metrics)
    pd.testing.assert_frame_equal(table, original)
    loaded = survbench.load("frame.h5")
    assert str(loaded.results.config.dataset.path) == "<DataFrame>"
    assert loaded.predict(table)["risk"].tolist() == expected.predict(table)["risk"].tolist()

    changed = survbench.run(build_config(table.iloc[1:]), "frame.h5", workers=1)
    assert changed.results.data_hash != file.results.data_hash
    monkeypatch.setattr(task, "fit_pipeline", None)
    assert survbench.run(build_config(original), "frame.h5", workers=1).failures.empty


def test_dataframe_gets_reader_checks(workspace):
    with pytest.raises(InputError, match=r"the DataFrame.*months"):
        survbench.run(build_config(workspace.table.drop(columns="months")))


def test_tuned_config_asks_for_its_dataframes(workspace):
    models = {"cox-ridge": {"search": {"penalty": {"choices": [0.1, 1]}}}}
    config = build_config(workspace.table[:100], models=models, tune={"folds": 1}, splits=None)
    config["dataset"]["test"] = workspace.table[100:]
    file = survbench.tune(config, "out.h5", workers=1)
    assert file.failures.empty and len(file.results.splits[0].test) == 50
    with pytest.raises(InputError, match="written for a DataFrame"):
        survbench.run("out.best.yaml")


def test_notebook_html_escapes_user_text(workspace):
    table = workspace.table.rename(columns={"age": "<img src=x>"})
    config = build_config(table, name="<i>study", models={"<b>cox": {"type": "cox"}})
    html = survbench.run(config, "out.h5", workers=1)._repr_html_()
    assert "<table>" in html and "<style" not in html
    for tag in ("img src=x", "i", "b"):
        assert f"&lt;{tag}&gt;" in html and f"<{tag}>" not in html


def test_progress_lines_are_printed_only_on_request(workspace, capsys, run_cli):
    config = workspace.write_config({"cox": {}})
    survbench.run(config, "requested.h5", workers=1, progress=True)
    assert "remaining" in capsys.readouterr().err
    survbench.run(config, "silent.h5", workers=1)
    assert capsys.readouterr() == ("", "")
    assert "remaining" in run_cli("run", config, "--workers", 1)[2]
