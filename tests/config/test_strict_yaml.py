import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survbench.config.strict_yaml import dump_inline_yaml, dump_yaml, parse_yaml
from survbench.errors import InputError

deterministic_settings = settings(derandomize=True, deadline=None, database=None, max_examples=150)
strings = st.text(max_size=8) | st.sampled_from(["no", "010", "1e3", "1:30", "<<", "~", "=", "#a"])
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | strings
scalars |= st.floats(allow_nan=False, allow_infinity=False)
documents = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(strings, inner), max_leaves=12
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("-2E+2", -200.0),
        ("no", "no"),
        ("010", "010"),
        ("1:30", "1:30"),
        ("2020-01-31", "2020-01-31"),
        ("'5'", "5"),
        ("True", True),
        ("", None),
    ],
)
def test_scalar_resolution(text, value):
    parsed = parse_yaml(f"key: {text}", "a.yaml")["key"]
    assert parsed == value
    assert type(parsed) is type(value)


def test_explicit_keys_override_merged_keys():
    parsed = parse_yaml("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}", "a.yaml")
    assert parsed["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings(encoding):
    assert parse_yaml("a: é\r\nb: 1\r\n".encode(encoding), "a.yaml") == {"a": "é", "b": 1}


def build_nested_aliases(depth, alias_count):
    lines = [f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * alias_count)}]" for k in range(1, depth)]
    return "\n".join(["a0: &a0 [x]", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m:\n  cox: 1\n  cox: 2", "line 3: duplicate key `cox`, first defined on line 2"),
        ("a: !!python/object/apply:os.getcwd []", "tags"),
        ("a: &a [*a]", "must come after the end of its"),
        (build_nested_aliases(12, 9), "aliases are expanded"),
        (build_nested_aliases(40, 1), "nested more than"),
        ("[" * 500, "nested more than"),
        ("a: 1\n\tb: 2", "line 2: not valid YAML"),
        ("a: 1\n---\nb: 2", "not valid YAML"),
        ("? [a]\n: 1", "a key must be plain text"),
        (b"\x89HDF\r\n", "not YAML text"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_invalid_document_raises(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "a.yaml")


@deterministic_settings
@given(documents)
def test_dump_round_trips(document):
    assert parse_yaml(dump_yaml(document), "a.yaml") == document
    assert parse_yaml(f"key: {dump_inline_yaml(document)}  # note", "a.yaml") == {"key": document}


@deterministic_settings
@given(st.text("ab1e:-[]{},&*!<?|>'\"#%\\\n ", max_size=30))
def test_arbitrary_text_round_trips_or_raises(text):
    try:
        parsed = parse_yaml(text, "a.yaml")
    except InputError as error:
        assert str(error).startswith("a.yaml")
    else:
        assert parse_yaml(dump_yaml(parsed), "a.yaml") == parsed
