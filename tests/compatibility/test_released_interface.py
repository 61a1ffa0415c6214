"""Every name in released-interface.yaml still exists. Additions pass; removals and renames fail."""

import inspect
import json
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest
import typer
import yaml

import survbench
from survbench.cli import app

DIRECTORY = Path(__file__).parent
SCHEMA_FILE = DIRECTORY.parents[1] / "configs" / "schema.json"
RELEASED = yaml.safe_load((DIRECTORY / "released-interface.yaml").read_text())
PATIENTS = pd.read_csv(DIRECTORY / "format-1.csv")[["g1", "g2", "stage", "arm"]][:3]


@cache
def load_fixture():
    return survbench.load(DIRECTORY / "format-1.h5")


def format_parameters(function):
    """List the parameters as `name` or `name=default`, without `self`."""
    return [
        name if parameter.default is parameter.empty else f"{name}={parameter.default!r}"
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]


def assert_signature_extends(function, released):
    parameters = format_parameters(function)
    assert parameters[: len(released)] == released
    assert all("=" in parameter for parameter in parameters[len(released) :])


def list_options(command):
    return [name for option in command.params for name in option.opts if name.startswith("--")]


def list_config_keys(node, schema, path=""):
    """Yield the dotted path of each key in a JSON schema, and `path=value` for each choice."""
    if "$ref" in node:
        target = reduce(getitem, node["$ref"].split("/")[1:], schema)
        yield from list_config_keys(target, schema, path)
    for value in node.get("enum", [node["const"]] if "const" in node else []):
        yield f"{path}={value}"
    for key, child in node.get("properties", {}).items():
        child_path = f"{path}.{key}".lstrip(".")
        yield child_path
        yield from list_config_keys(child, schema, child_path)
    # `else` describes a model whose label is its type; `then` would repeat every other type's keys.
    children = [child for key in ("anyOf", "oneOf", "allOf") for child in node.get(key, ())]
    for child in (*children, node.get("else"), node.get("additionalProperties")):
        if isinstance(child, dict):
            yield from list_config_keys(child, schema, path)


@cache
def get_config_keys():
    schema = json.loads(
        SCHEMA_FILE.read_text()
    )  # tests/integration/docs checks that this file is current.
    return set(list_config_keys(schema, schema))


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_command_arguments_and_options(name):
    root = typer.main.get_command(app)
    command, released = root.commands.get(name, root), RELEASED["commands"][name]
    assert name == "survbench" or name in root.commands
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    assert [argument.required for argument in arguments] == released["arguments_required"]
    assert not set(released["options"]) - set(list_options(command))


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_function_signature(name):
    assert_signature_extends(resolve_name(name), RELEASED["functions"][name])


@pytest.mark.parametrize("name", RELEASED["results_methods"])
def test_results_method_signature(name):
    assert_signature_extends(getattr(load_fixture(), name), RELEASED["results_methods"][name])


@pytest.mark.parametrize("name", RELEASED["classes"])
def test_class_attributes(name):
    cls = resolve_name(name)
    fields = getattr(cls, "model_fields", None) or getattr(cls, "__dataclass_fields__", {})
    class_variables = getattr(cls, "__class_vars__", ())
    assert not set(RELEASED["classes"][name]) - {*dir(cls), *fields, *class_variables}


@pytest.mark.parametrize("name", RELEASED["type_aliases"])
def test_type_alias_is_importable(name):
    assert resolve_name(name)


def test_prediction_takes_risk_and_survival_by_position():
    prediction = resolve_name("survbench.models.protocol:Prediction")
    held_out = load_fixture().held_out("cox")
    risk, survival = held_out["risk"].to_numpy(), held_out.filter(like="survival_").to_numpy()
    assert prediction(risk, survival).risk is risk
    assert prediction(risk, survival).survival is survival


@pytest.mark.parametrize("block", RELEASED["config"])
def test_config_keys(block):
    prefix = "" if block == "top_level" else f"{block}."
    assert not {prefix + key for key in RELEASED["config"][block]} - get_config_keys()


@pytest.mark.parametrize("model_type", RELEASED["models"])
def test_model_type_and_settings(model_type):
    keys = (*RELEASED["keys_of_every_model"], *RELEASED["models"][model_type])
    assert not {f"models.{model_type}.{key}" for key in keys} - get_config_keys()


@pytest.mark.parametrize("table", RELEASED["tables"])
def test_table_columns(table):
    file = load_fixture()
    assert getattr(file, table) is file.tables[table]
    assert not set(RELEASED["tables"][table]) - set(file.tables[table])


def test_json_and_csv_report_keys():
    file = load_fixture()
    assert not set(RELEASED["json_report"]) - set(json.loads(file.report("json")))
    assert not set(RELEASED["csv_report"]) - set(file.report("csv").partition("\n")[0].split(","))


@pytest.mark.parametrize("model", RELEASED["predict"])
def test_prediction_columns(model):
    file = load_fixture()
    assert not set(RELEASED["predict"][model]) - set(file.predict(PATIENTS, model, [12]))
    assert not set(RELEASED["held_out"][model]) - set(file.held_out(model))


def test_validation_columns():
    patients = pd.concat([PATIENTS] * 10).assign(months=range(1, 31), died=[1, 1, 0] * 10)
    assert not set(RELEASED["validate"]) - set(load_fixture().validate(patients, "cox"))
