import inspect
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

import survbench
from survbench import api, cli
from survbench.models.registry import BUILT_IN_MODELS

PRINT_IMPORTS_SCRIPT = """
import sys
from survbench.cli import main
try:
    main()
finally:
    print(*{name.partition(".")[0] for name in sys.modules}, file=sys.stderr)
"""
HEAVY_PACKAGES = {"jax", "numpyro", "optax", "numba", "lifelines", "matplotlib"}
TINY_NETWORK = {"epochs": 2, "members": 1}


def get_imported_packages(workspace, *arguments):
    process = workspace.run_python("-c", PRINT_IMPORTS_SCRIPT, *arguments)
    assert process.returncode == 0, process.stderr
    return set(process.stderr.splitlines()[-1].split())


def test_light_commands_skip_heavy_imports(workspace):
    assert not get_imported_packages(workspace, "--help") & {
        *HEAVY_PACKAGES,
        "numpy",
        "pydantic",
        "rich",
    }
    models = dict.fromkeys(BUILT_IN_MODELS) | {"score": {"column": "marker"}}
    del models["external"]  # Checking it imports the estimator's package.
    all_models_config = workspace.write_config(models, selection=True)
    assert not get_imported_packages(workspace, "check", all_models_config) & HEAVY_PACKAGES
    config = workspace.write_config({"cox": {}, "deepsurv": TINY_NETWORK})
    survbench.run(config, workers=1)
    assert not get_imported_packages(workspace, "run", config) & {*HEAVY_PACKAGES, "loky"}
    assert not get_imported_packages(workspace, "report") & {*HEAVY_PACKAGES, "pandas", "scipy"}


def test_api_signatures_are_inspectable():
    functions = [item for name in api.__all__ if inspect.isfunction(item := getattr(api, name))]
    methods = [method for _, method in inspect.getmembers(api.ResultsFile, inspect.isfunction)]
    for function in (*functions, *methods):
        assert inspect.signature(function).parameters


def test_init_check_run_report_predict(workspace, run_cli):
    exit_code, stdout, _ = run_cli("init", "cohort.csv")
    assert exit_code == 0 and stdout == (workspace.directory / "cohort.yaml").read_text()
    exit_code, stdout, _ = run_cli("check", "cohort.yaml")
    assert exit_code == 0 and "150" in stdout and not (workspace.directory / "results").exists()
    exit_code, run_output, _ = run_cli(
        "run", workspace.write_config({"cox": {}, "exponential": {}}), "--workers", 1
    )
    assert exit_code == 0 and run_cli("report") == (0, run_output, "")
    assert run_cli("report", "--out", "new/report.json")[:2] == (0, "")
    metrics = json.loads((workspace.directory / "new" / "report.json").read_text())["metrics"]
    c_index = {row["model"]: row["estimate"] for row in metrics if row["metric"] == "c_index"}
    assert c_index["exponential"] == pytest.approx(c_index["cox"], abs=0.01)
    assert c_index["cox"] > 0.65
    exit_code, stdout, _ = run_cli(
        "predict", "results/study.h5", "cohort.csv", "--model", "exponential"
    )
    assert exit_code == 0 and len(stdout.splitlines()) == 151


def test_plugin_model_is_tuned_and_default_report_includes_both_files(workspace, run_cli):
    config = workspace.write_config({"exponential": {}})
    assert run_cli("run", config, "--workers", 1)[0] == 0
    exit_code, _, stderr = run_cli("tune", config, "--trials", 2, "--workers", 1)
    assert exit_code == 0 and run_cli("check", stderr.split()[-1].rstrip("."))[0] == 0
    assert set(survbench.load("results/study-tuned.h5").trials["number"]) == {0, 1}
    _, stdout, _ = run_cli("report", "--format", "csv")
    assert pd.read_csv(io.StringIO(stdout))["dataset"].nunique() == 2


@pytest.mark.parametrize("subcommand", ["run", "check"])
@pytest.mark.parametrize(
    ("models", "keys", "expected_text"),
    [
        ({"cxo": {}}, {}, ["models.cxo", "`cox`"]),
        ({"exponential": {"penalti": 1}}, {}, ["models.exponential", "`penalty`"]),
        ({"cox": {"scren": 1}}, {}, ["models.cox", "`screen`"]),
        ({"exponential": {"search": {"penalti": {"low": 1, "high": 2}}}}, {}, ["`penalty`"]),
        ({"cox": {"columns": ["nothing"]}}, {}, ["models.cox", "nothing"]),
        ({"cox": {}}, {"scoring": {"times": [999]}}, ["scoring.times"]),
        ({"faulty": {"gigabytes": 1e6}}, {}, ["memory", "models.faulty"]),
    ],
)
def test_invalid_setting_is_rejected_before_fitting(
    workspace, run_cli, subcommand, models, keys, expected_text
):
    exit_code, stdout, stderr = run_cli(
        subcommand, workspace.write_config({"first": {"type": "faulty"}} | models, **keys)
    )
    assert (exit_code, stdout, workspace.count_fits()) == (2, "", 0)
    assert all(word in stderr for word in ["study.yaml", *expected_text]), stderr


def test_model_rejects_too_many_columns(workspace, run_cli):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 200))).add_prefix("gene")
    workspace.table.join(genes).to_csv(workspace.directory / "cohort.csv", index=False)
    exit_code, _, stderr = run_cli("run", workspace.write_config({"cox": {}}))
    assert exit_code == 2 and "screen" in stderr
    assert run_cli("run", workspace.write_config({"cox": {"screen": 3}}))[0] == 0


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("report", "no results file"),
        ("report absent.h5", "absent.h5"),
        ("report cohort.csv", "cohort.csv"),
        ("run absent.yaml", "absent.yaml"),
        ("run study.yaml --workers 0", "--workers"),
        ("run study.yaml --out .", "is a directory"),
        ("run study.yaml --out cohort.csv/out.h5", "cannot be written"),
        ("tune study.yaml --trials 0", "--trials"),
        ("predict absent.h5 cohort.csv", "absent.h5"),
        ("init absent.csv", "absent.csv"),
    ],
)
def test_input_error_prints_one_line_and_exits_2(workspace, run_cli, arguments, expected_text):
    workspace.write_config({"cox": {}})
    exit_code, stdout, stderr = run_cli(*arguments.split())
    assert (exit_code, stdout) == (2, "")
    assert expected_text in stderr and len(stderr.splitlines()) == 1


def test_constant_column_is_reported_once(workspace, run_cli):
    workspace.table.assign(flat=1).to_csv("cohort.csv", index=False)
    exit_code, report, _ = run_cli(
        "run", workspace.write_config({"cox": {}, "weibull": {}}), "--workers", 1
    )
    assert exit_code == 0 and report.count("flat") == 1


def test_cli_imports_only_api_and_errors():
    modules = re.findall(r"from survbench\.(\w+)", inspect.getsource(cli))
    assert set(modules) == {"api", "errors"}


def test_init_states_remaining_decision_and_exits_0(workspace, run_cli):
    workspace.table.assign(died=np.arange(150) % 3).to_csv("cohort.csv", index=False)
    exit_code, _, stderr = run_cli("init", "cohort.csv")
    assert exit_code == 0 and "needs a decision" in stderr and "event_values" in stderr
    assert run_cli("check", "cohort.yaml")[0] == 2
