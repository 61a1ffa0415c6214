"""Write the config's JSON Schema and its reference page from the records that validate it.

python -m scripts.config_reference
"""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from survbench.config.builtin import BUILTIN_DEFAULTS
from survbench.config.dataset import DatasetConfig
from survbench.config.experiment import MAX_MODELS, ExperimentConfig, ModelConfig
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.scoring import ScoringConfig
from survbench.config.search import Choices, Range, TuningConfig
from survbench.config.selection import SelectionConfig
from survbench.config.splits import ColumnSplitConfig, KFoldSplitConfig, ShuffleSplitConfig
from survbench.config.strict_yaml import MAX_BYTES, MAX_DEPTH, MAX_VALUES, dump_inline_yaml
from survbench.models.registry import BUILT_IN_MODELS, load_model_class

Schema = dict[str, Any]

ROOT = Path(__file__).parent.parent
PAGE_PATH = ROOT / "docs" / "config.md"
SCHEMA_PATH = ROOT / "configs" / "schema.json"

INTRODUCTION = f"""\
# Config reference

<!-- Written by `python -m scripts.config_reference`. Edit the records, not this page. -->

A config is one YAML file. `survbench init DATA.csv` writes one, and `survbench check CONFIG`
validates it. [Your data](your-data.md) explains the `dataset:` block by example.

- `1e-3` is a number. `no`, `010` and `1:30` are strings, which a boolean or numeric key parses
  as false, 10 or an error.
- A duplicate key, an unknown key and a `!tag` are rejected. Anchors, aliases and `<<` work.
- A config has at most {MAX_BYTES // 10**6} MB, {MAX_DEPTH} levels of nesting,
  {MAX_MODELS} models, and {MAX_VALUES:,} values once aliases are expanded.
- For completion in an editor, point its YAML language server at
  [`configs/schema.json`](../configs/schema.json): start the file with
  `# yaml-language-server: $schema=PATH/TO/schema.json`.
"""

SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": ExperimentConfig,
    "`dataset`": DatasetConfig,
    "`splits: {kind: kfold}`": KFoldSplitConfig,
    "`splits: {kind: shuffle}`": ShuffleSplitConfig,
    "`splits: {kind: column}`": ColumnSplitConfig,
    "`selection`": SelectionConfig,
    "`scoring`": ScoringConfig,
    "`tune`": TuningConfig,
    "A range under `search`": Range,
    "A list under `search`": Choices,
}
MODELS = {name: load_model_class(name) for name in BUILT_IN_MODELS}
_BOUND_SYMBOLS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPE_LABELS = {"object": "mapping"}


def build_definitions() -> Schema:
    """Return the JSON Schema of every config record, keyed by class name."""
    records = [*SECTIONS.values(), PreprocessingConfig, *MODELS.values()]
    return models_json_schema([(record, "validation") for record in records])[1]["$defs"]


def get_common_properties(definitions: Schema) -> Schema:
    entry = definitions[ModelConfig.__name__]["properties"]
    return {
        "type": entry["type"],
        **definitions[PreprocessingConfig.__name__]["properties"],
        "search": entry["search"],
    }


def build_schema() -> Schema:
    """Build the schema of the flat form, where model settings and common keys are siblings."""
    definitions = build_definitions()
    common_properties = get_common_properties(definitions)
    for model in MODELS.values():
        settings = definitions[model.__name__]
        settings["properties"] |= {
            key: {"$ref": f"#/$defs/Shared/properties/{key}"} for key in common_properties
        }
        settings["type"] = ["object", "null"]
    by_type = [
        {
            "if": {"type": "object", "required": ["type"], "properties": {"type": {"const": name}}},
            "then": _make_ref(model),
        }
        for name, model in MODELS.items()
    ]
    root = definitions.pop(ExperimentConfig.__name__)
    root["required"].remove("name")
    properties = root["properties"]
    properties["dataset"]["anyOf"] = [
        {"$ref": properties["dataset"].pop("$ref")},
        {"enum": list(BUILTIN_DEFAULTS)},
    ]
    properties["splits"]["anyOf"] = properties["splits"].pop("oneOf")
    del (
        properties["splits"]["discriminator"],
        definitions[ModelConfig.__name__],
        definitions[PreprocessingConfig.__name__],
    )
    has_type_key = {"type": "object", "required": ["type"]}
    properties["models"] |= {
        "properties": {
            name: {"if": has_type_key, "then": {"$ref": "#/$defs/Typed"}, "else": _make_ref(model)}
            for name, model in MODELS.items()
        },
        "additionalProperties": {"$ref": "#/$defs/Typed"},
    }
    definitions |= {"Shared": {"properties": common_properties}, "Typed": {"allOf": by_type}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def render_page() -> str:
    definitions = build_definitions()
    sections = [INTRODUCTION]
    for title, record in SECTIONS.items():
        sections.append(
            f"## {title}\n\n{_render_table(definitions[record.__name__]['properties'])}"
        )
    sections.append(
        f"## Keys of every model\n\n{_render_table(get_common_properties(definitions))}"
    )
    for name, model in MODELS.items():
        properties = definitions[model.__name__]["properties"]
        sections.append(
            f"## `{name}`\n\n"
            + (_render_table(properties) if properties else "It has no settings.\n")
        )
    return "\n".join(sections)


def _make_ref(record: type[BaseModel]) -> Schema:
    return {"$ref": f"#/$defs/{record.__name__}"}


def _render_table(properties: Schema) -> str:
    rows = [("Key", "Type", "Default", "Description"), ("---",) * 4]
    for key, field in properties.items():
        default = field.get("default")
        if isinstance(default, float):
            default = float(f"{default:.4g}")
        default_text = (
            ""
            if default in (None, []) or isinstance(default, dict)
            else f"`{dump_inline_yaml(default)}`"
        )
        rows.append((f"`{key}`", _format_type(field), default_text, field.get("description", "")))
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows
    )


def _format_type(field: Schema) -> str:
    if options := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(
            dict.fromkeys(
                _format_type(option) for option in options if option.get("type") != "null"
            )
        )
    if "const" in field or "enum" in field:
        return ", ".join(f"`{dump_inline_yaml(v)}`" for v in field.get("enum") or [field["const"]])
    if field.get("type") == "array":
        return "list" + (f" of {_format_type(field['items'])}" if field.get("items") else "")
    type_name = "path" if field.get("format") == "path" else field.get("type", "object")
    bounds = [f"{sign} {field[key]:,.10g}" for key, sign in _BOUND_SYMBOLS.items() if key in field]
    return f"{_TYPE_LABELS.get(type_name, type_name)} {', '.join(bounds)}".strip()


def render_schema() -> str:
    return json.dumps(build_schema(), indent=1) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
    SCHEMA_PATH.write_text(render_schema(), encoding="utf-8")
