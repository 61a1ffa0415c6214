"""No command replaces an input, or a file that is not its own output, without `--force`."""

import os
import stat
from pathlib import Path

import pytest

import survbench
from survbench.config.experiment import derive_experiment_name
from survbench.report.render import FORMATS
from survbench.store.atomic import replace_file

COMMANDS = {
    "report": "report out.h5 --out {}",
    "predict": "predict out.h5 new.csv --out {}",
    "run": "run study.yaml --workers 1 --out {}",
    "tune": "tune study.yaml --workers 1 --out {}",
}


@pytest.fixture
def study(workspace):
    survbench.run(workspace.write_config({"cox": {}}), workspace.results_path, workers=1)
    workspace.table[:5].to_csv("new.csv", index=False)
    Path("notes.csv").write_text("id,risk,age,flags\n1,2,3,4\n")
    Path("link.csv").symlink_to("cohort.csv")


@pytest.mark.parametrize("command", COMMANDS)
def test_foreign_file_is_replaced_only_with_force(study, run_cli, command):
    for name in ("cohort.csv", "link.csv", "study.yaml", "new.csv", "notes.csv"):
        content = Path(name).read_bytes()
        exit_code, _, stderr = run_cli(*COMMANDS[command].format(name).split())
        assert exit_code == 2 and "--force" in stderr
        assert Path(name).read_bytes() == content
    arguments = COMMANDS[command].format("notes.csv").split()
    assert run_cli(*arguments, "--force")[0] == 0
    assert Path("notes.csv").read_bytes() != content
    assert run_cli(*arguments)[0] == 0


def test_output_of_one_command_is_foreign_to_the_others(study, run_cli):
    for writer in ("report", "predict", "run"):
        assert run_cli(*COMMANDS[writer].format(writer).split())[0] == 0
        for command in {"report", "predict", "run"} - {writer}:
            assert run_cli(*COMMANDS[command].format(writer).split())[0] == 2


def test_own_output_is_protected_when_it_is_an_input(study, run_cli):
    assert run_cli("predict", "out.h5", "new.csv", "--out", "predictions.csv")[0] == 0
    Path("predictions.csv").replace("cohort.csv")
    assert "is an input" in run_cli("predict", "out.h5", "new.csv", "--out", "cohort.csv")[2]


@pytest.mark.parametrize("format", FORMATS)
def test_report_replaces_earlier_report(study, run_cli, monkeypatch, format):
    monkeypatch.setattr("survbench.report.formats.html.build_charts", lambda _: [])
    Path("report").touch()
    for files in (["out.h5"], ["out.h5"] * 2, ["out.h5"]):
        assert run_cli("report", *files, "--format", format, "--out", "report")[0] == 0


@pytest.mark.parametrize("format", ["png", "svg", "pdf"])
def test_figures_replace_only_figures(study, monkeypatch, format):
    from survbench.report import figures

    results_file = survbench.load("out.h5")
    charts = figures.build_charts(results_file.results)[:2]
    monkeypatch.setattr(figures, "build_charts", lambda _: charts)
    first, second = results_file.save_figures("figures", format)
    assert results_file.save_figures("figures", format) == [first, second]
    first.unlink()
    second.write_bytes(b"edited")
    with pytest.raises(survbench.InputError, match="not a survbench figure"):
        results_file.save_figures("figures", format)
    assert not first.exists() and second.read_bytes() == b"edited"
    results_file.save_figures("figures", format, force=True)
    assert second.read_bytes() != b"edited"


def test_tune_checks_best_config_path_before_fitting(workspace, run_cli):
    workspace.write_config({"faulty": {}})
    Path("tuned.best.yaml").write_text("mine")
    assert run_cli(*COMMANDS["tune"].format("tuned.h5").split())[0] == 2
    assert workspace.count_fits() == 0 and Path("tuned.best.yaml").read_text() == "mine"


def test_init_replaces_edited_config_only_with_force(workspace, run_cli):
    assert [run_cli("init", "cohort.csv")[0] for _ in range(2)] == [0, 0]
    config = Path("cohort.yaml")
    original = config.read_text()
    config.write_text(original + "seed: 1\n")
    assert run_cli("init", "cohort.csv")[0] == 2
    assert config.read_text() == original + "seed: 1\n"
    assert run_cli("init", "cohort.csv", "--force")[0] == 0
    assert config.read_text() == original


def test_similar_file_names_give_distinct_experiment_names():
    stems = [prefix + suffix for prefix in ("a" * 40, "é" * 120, "") for suffix in ("&", "%", "_")]
    names = list(map(derive_experiment_name, stems))
    assert len(set(names)) == len(stems)
    assert max(len(name.encode()) for name in names) <= 150
    assert derive_experiment_name("trial 2.v1") == "trial 2.v1"


def test_replace_file_syncs_file_then_directory(tmp_path, monkeypatch):
    is_directory = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: is_directory.append(stat.S_ISDIR(os.fstat(fd).st_mode))
    )
    path = tmp_path / ("a" * 255)
    replace_file(path, b"content")
    assert is_directory == [False, True] and list(tmp_path.iterdir()) == [path]
