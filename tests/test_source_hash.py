import pytest

from survbench.source_hash import hash_numerical_code

SOURCE = '''"""Module."""
SCALE = 2
"""Attribute."""
def compute_risk(x):
    """Function."""
    return SCALE * x  # Comment.
'''


@pytest.fixture
def hash_package(tmp_path, monkeypatch):
    """Return a function that hashes a package after replacing `old` by `new` in one module."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def hash_edited_package(edited_path="", old="", new=""):
        for path in ("models/linear/paths/lasso.py", "report/formats/html.py", "cli.py"):
            file = tmp_path / "package" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(SOURCE.replace(old, new) if path == edited_path else SOURCE)
        return hash_numerical_code.__wrapped__(tmp_path / "package")

    return hash_edited_package


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        *((word, "Edited", False) for word in ("Module", "Attribute", "Function", "Comment")),
        ("SCALE * x", "(\nSCALE\n* x\n)", False),
        ("\n", "\r\n", False),
        ("= 2", "= 2.0", True),
        ("SCALE * x", "SCALE + x", True),
    ],
)
def test_hash_changes_only_with_code(hash_package, old, new, is_changed):
    assert (hash_package() != hash_package("models/linear/paths/lasso.py", old, new)) == is_changed


@pytest.mark.parametrize("path", ["report/formats/html.py", "cli.py"])
def test_hash_excludes_non_numerical_code(hash_package, path):
    assert hash_package() == hash_package(path, "= 2", "= 3")


def test_cached_hash_skips_parsing_unless_truncated(hash_package, tmp_path, monkeypatch):
    expected = hash_package()
    (cache_file,) = tmp_path.rglob("source-hashes/*")
    cache_file.write_text(expected[:5])
    assert hash_package() == expected
    monkeypatch.delattr("survbench.source_hash.ast")
    assert hash_package() == expected
