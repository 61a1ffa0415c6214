"""Loading of a config into an `ExperimentConfig`, and serialization back to YAML."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from survbench.config.builtin import BUILTIN_DEFAULTS, FIXED_SPLIT_COHORTS
from survbench.config.experiment import ExperimentConfig
from survbench.config.model_entries import parse_model_entries
from survbench.config.splits import ColumnSplitConfig
from survbench.config.strict_yaml import MAX_BYTES, dump_yaml, parse_yaml
from survbench.config.validation import format_suggestion, validate_config
from survbench.errors import InputError
from survbench.records import Record
from survbench.resources import CONFIG_DIRECTORY


def list_bundled_configs() -> dict[str, Path]:
    """Map names to bundled config files.

    A config in a subdirectory is named `paper/name`, and also `name` if that does not conflict.
    """
    paths = sorted(CONFIG_DIRECTORY.rglob("*.yaml"))
    by_relative_path = {
        path.relative_to(CONFIG_DIRECTORY).with_suffix("").as_posix(): path for path in paths
    }
    return {path.stem: path for path in paths} | by_relative_path


def resolve_config_path(source: str | Path) -> Path:
    """Resolve a path or the name of a bundled config to a file."""
    if Path(source).is_file():
        return Path(source)
    bundled_configs = list_bundled_configs()
    if str(source) in bundled_configs:
        return bundled_configs[str(source)]
    raise InputError(
        f"{source}: no such config file, and no bundled config has that name. "
        + format_suggestion(str(source), bundled_configs)
    )


def load_experiment(source: str | Path | Mapping[str, Any] | ExperimentConfig) -> ExperimentConfig:
    """Load a YAML file, a bundled config by name, or a mapping with the same structure.

    Paths in the result are absolute. Model-specific settings are validated later, against the model
    class.
    """
    if isinstance(source, ExperimentConfig):
        return source
    if isinstance(source, Mapping):
        return _parse_experiment(source, "config", "experiment", Path.cwd())
    path = resolve_config_path(source)
    return _parse_experiment(_read_yaml_file(path), str(path), path.stem, path.absolute().parent)


def dump_experiment(experiment: ExperimentConfig) -> str:
    """Serialize `experiment` to flat YAML that `load_experiment` parses to an equal value."""
    dataset = experiment.dataset
    builtin_keys = set(BUILTIN_DEFAULTS.get(dataset.builtin or "", ()))
    config = experiment.model_dump(mode="json", exclude_defaults=True)
    config["seed"] = experiment.seed
    config["dataset"] |= dataset.model_dump(mode="json", include=builtin_keys)
    config["splits"] = experiment.splits.model_dump(mode="json")
    for label, entry in experiment.models.items():
        entry_fields = config["models"][label]
        config["models"][label] = (
            ({} if entry.type == label else {"type": entry.type})
            | entry_fields.get("preprocessing", {})
            | entry_fields.get("settings", {})
            | ({"search": entry_fields["search"]} if entry.search else {})
        )
    return dump_yaml({key: config[key] for key in ExperimentConfig.model_fields if key in config})


def _read_yaml_file(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path}: a config is at most {MAX_BYTES // 10**6} MB. Shorten it or, if this is a "
            "data file, write a config for it with `survbench init`."
        )
    return parse_yaml(content, str(path))


def _parse_experiment(
    raw_config: Any, error_context: str, default_name: str, directory: Path
) -> ExperimentConfig:
    if not isinstance(raw_config, Mapping):
        raise InputError(
            f"{error_context}: a config must be a mapping with at least `dataset:` and `models:`. "
            "`survbench init DATA.csv` writes one for a data file."
        )
    config = {"name": default_name} | {k: v for k, v in raw_config.items() if v is not None}
    if type(config["name"]) in (int, float):
        config["name"] = str(config["name"])
    if config.get("selection") in (True, "yes", "on"):
        del config["selection"]
    elif config.get("selection") in ("no", "off"):
        config["selection"] = False
    if "splits" in config:
        config["splits"] = _infer_split_kind(config["splits"])
    if "models" in config:
        config["models"] = parse_model_entries(config["models"], error_context)
    experiment = validate_config(ExperimentConfig, config, error_context)

    dataset = _resolve_paths(experiment.dataset, directory)
    splits = experiment.splits
    has_predefined_split = (
        dataset.test or dataset.is_deepsurv_file or dataset.builtin in FIXED_SPLIT_COHORTS
    )
    if has_predefined_split and "splits" not in config:
        splits = ColumnSplitConfig()
    if dataset.test and splits.kind != "column":
        raise InputError(f"{error_context}: `dataset.test` is the test set, so remove `splits`.")
    reference = experiment.scoring.reference
    if reference is not None and reference not in experiment.models:
        raise InputError(
            f"{error_context}: `scoring.reference` is `{reference}`, which is not under `models`. "
            + format_suggestion(reference, experiment.models)
        )
    models = {
        label: entry.model_copy(
            update={"preprocessing": _resolve_paths(entry.preprocessing, directory)}
        )
        for label, entry in experiment.models.items()
    }
    selection = experiment.selection and _resolve_paths(experiment.selection, directory)
    return experiment.model_copy(
        update={"dataset": dataset, "splits": splits, "selection": selection, "models": models}
    )


def _infer_split_kind(splits: Any) -> Any:
    if isinstance(splits, str):
        return {"kind": splits}
    if not isinstance(splits, Mapping):
        return splits
    default_kind = (
        "column" if "column" in splits else "shuffle" if "test_size" in splits else "kfold"
    )
    return {"kind": default_kind, **splits}


def _resolve_paths[R: Record](record: R, directory: Path) -> R:
    """Return a copy of `record` with `~` expanded and relative paths joined to `directory`."""

    def resolve_value(value: Any) -> Any:
        if isinstance(value, Path):
            return directory / (value.expanduser() if value.parts[:1] == ("~",) else value)
        return {k: resolve_value(v) for k, v in value.items()} if isinstance(value, dict) else value

    fields = ((key, value) for key, value in record if value and isinstance(value, Path | dict))
    return record.model_copy(update={key: resolve_value(value) for key, value in fields})
