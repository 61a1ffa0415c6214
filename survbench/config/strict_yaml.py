"""A strict YAML subset: YAML 1.2 scalars, no duplicate keys, no tags, and a bounded size."""

import re
from typing import Any

import yaml

from survbench.errors import InputError

MAX_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
"""Counted with aliases expanded, because a traversal of the result visits every copy."""

# PyYAML follows YAML 1.1, where 1e-3 is a string, `no` is false, 010 is 8 and 1:30 is 90.
_SCALAR_PATTERNS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,29})",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}


class _Dumper(yaml.SafeDumper):
    """Quotes any string that YAML 1.1 or 1.2 would parse as another type."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        """Escape line breaks, so that a value never spans lines."""
        text = self.event.value  # type: ignore[union-attr]
        return super().choose_scalar_style() if text.isprintable() else '"'


for _name, _pattern in _SCALAR_PATTERNS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(
            f"tag:yaml.org,2002:{_name}", re.compile(rf"(?:{_pattern})\Z"), None
        )


def parse_yaml(text: str | bytes, error_context: str) -> Any:
    """Parse one document into dicts, lists and scalars. Keys are always strings."""
    try:
        _check_size(text, error_context)
        root = yaml.compose(text, _Loader)
        return None if root is None else _construct_value(root, error_context, 0)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{error_context}{line}: not valid YAML ({error.problem}). Indent with spaces, "
            "close every bracket, and put quotes around text that contains `: ` "
            "or starts with a symbol."
        ) from None
    except yaml.YAMLError:
        raise InputError(
            f"{error_context}: not YAML text. Pass a config file encoded as UTF-8."
        ) from None


def dump_yaml(value: Any) -> str:
    """Serialize `value` so that `parse_yaml` returns an equal value."""
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def dump_inline_yaml(value: Any) -> str:
    """Serialize `value` on one line in flow style, for use after a key."""
    line = yaml.dump(
        [value], Dumper=_Dumper, allow_unicode=True, default_flow_style=True, width=MAX_BYTES
    )
    return line.strip()[1:-1]


def _check_size(text: str | bytes, error_context: str) -> None:
    """Check the limits on the parser's event stream, before any node is constructed."""
    value_count = 0
    anchor_sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        location = f"{error_context}, line {event.start_mark.line + 1}"  # type: ignore[union-attr]
        if getattr(event, "tag", None):
            raise InputError(f"{location}: tags (`!...`) are not supported. Write a plain value.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchor_sizes:
                raise InputError(
                    f"{location}: `*{event.anchor}` must come after the end of its `&` anchor."
                )
            value_count += anchor_sizes[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = size = 1 + len(event.value) // 100
            value_count += size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            value_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            anchor_sizes[anchor] = value_count - count_at_start
        if len(open_collections) > MAX_DEPTH:
            raise _make_depth_error(location)
        if value_count > MAX_VALUES:
            raise InputError(
                f"{location}: more than {MAX_VALUES:,} values once aliases are expanded. "
                "Use fewer aliases or shorter lists."
            )


def _make_depth_error(error_context: str) -> InputError:
    return InputError(f"{error_context}: nested more than {MAX_DEPTH} levels deep. Flatten it.")


def _construct_value(node: yaml.Node, error_context: str, depth: int) -> Any:
    if depth > MAX_DEPTH:  # aliases can nest more deeply than the text does
        raise _make_depth_error(error_context)
    if isinstance(node, yaml.SequenceNode):
        return [_construct_value(item, error_context, depth + 1) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _construct_mapping(node, error_context, depth)
    match node.tag.rpartition(":")[2]:
        case "null":
            return None
        case "bool":
            return node.value.lower() == "true"
        case "int":
            return int(node.value)
        case "float":
            return float(node.value)
    return node.value


def _construct_mapping(node: yaml.MappingNode, error_context: str, depth: int) -> dict[str, Any]:
    explicit: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    key_lines: dict[str, int] = {}
    for key, child in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(
                f"{error_context}, line {line}: a key must be plain text. Put it in quotes."
            )
        if key.value in key_lines:
            raise InputError(
                f"{error_context}, line {line}: duplicate key `{key.value}`, first defined on line "
                f"{key_lines[key.value]}. Remove or rename one of them."
            )
        key_lines[key.value] = line
        value = _construct_value(child, error_context, depth + 1)
        if not key.tag.endswith(":merge"):
            explicit[key.value] = value
            continue
        for mapping in value if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise InputError(
                    f"{error_context}, line {line}: `<<` takes the alias of a mapping."
                )
            merged = mapping | merged
    return merged | explicit
