"""Hashes of source code that ignore comments, docstrings and formatting."""

import ast
import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from survbench.resources import get_cache_directory

PACKAGE_DIRECTORY = Path(__file__).parent
_NON_NUMERICAL_PATHS = ("report", "api", "cli.py", "__main__.py")
"""Top-level entries that affect no fit and no metric. All others count as numerical code."""
_HASH_LENGTH = 32


class _DocstringRemover(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _dump_syntax_tree(source: bytes) -> str:
    try:
        return ast.dump(_DocstringRemover().visit(ast.parse(source)))
    except SyntaxError:  # A plug-in may ship a `.py` file that it never imports.
        return repr(source)


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_LENGTH]


def hash_sources(files: Iterable[Path]) -> str:
    """Hash the syntax trees of `files`, without docstrings.

    Parsing the package takes about a second, so the hash is cached on disk by the files' content.
    """
    sources = [file.read_bytes() for file in sorted(files)]
    content_hash = hashlib.sha256(b"\0".join((sys.version.encode(), *sources))).hexdigest()
    cache_name = Path("source-hashes", content_hash)
    with suppress(OSError):
        cache_file = get_cache_directory() / cache_name
        if len(cached_hash := cache_file.read_text(errors="replace")) == _HASH_LENGTH:
            return cached_hash
    source_hash = _hash_text(repr([_dump_syntax_tree(source) for source in sources]))
    with suppress(OSError):
        cache_file = get_cache_directory() / cache_name
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        cache_file.write_text(source_hash)
    return source_hash


@cache
def hash_numerical_code(package_directory: Path = PACKAGE_DIRECTORY) -> str:
    """Hash every module that can affect a fit or a metric."""
    return hash_sources(
        file
        for file in package_directory.rglob("*.py")
        if file.relative_to(package_directory).parts[0] not in _NON_NUMERICAL_PATHS
    )
