"""The configs, commands and snippets in the docs run, and their relative links resolve."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

import survbench
from survbench.cli import app

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CLUSTER_PATTERN = re.compile(r"--cluster|cluster=")


def get_page_name(page):
    return page.relative_to(ROOT).as_posix()


def parse_tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def extract_code_blocks(page, *languages):
    return [
        token.content
        for token in parse_tokens(page)
        if token.type == "fence" and token.info in languages
    ]


def extract_commands(page):
    lines = "".join(extract_code_blocks(page, "sh", "")).replace("\\\n", " ").splitlines()
    return [line for line in lines if re.match(r"survbench [a-z-]", line)]


def extract_anchors(page):
    page_tokens = parse_tokens(page)
    titles = (
        page_tokens[index + 1].content
        for index, token in enumerate(page_tokens)
        if token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


CONFIGS = {
    f"{get_page_name(page)}-{index}": text
    for page in PAGES
    for index, text in enumerate(extract_code_blocks(page, "yaml"))
}
PAGES_WITH_EXAMPLES = [
    page for page in PAGES if extract_commands(page) or extract_code_blocks(page, "python")
]


def test_examples_are_collected():
    assert (
        len(CONFIGS) >= 5 and len(PAGES_WITH_EXAMPLES) >= 5 and len(extract_commands(PAGES[0])) >= 4
    )


@pytest.mark.parametrize("name", CONFIGS)
def test_config_example_runs(name, write_config):
    results = survbench.run(write_config(CONFIGS[name]))
    models = results.results.config.models
    score_labels = [label for label, entry in models.items() if entry.type == "score"]
    metrics = results.metrics
    needs_curve = metrics["model"].isin(score_labels) & (metrics["metric"] == "brier")
    assert results.failures.empty and metrics["estimate"][~needs_curve].notna().all()


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=get_page_name)
def test_commands_and_snippets_run(page, working_directory):
    """Synopses and cluster examples are only checked for valid options or syntax."""
    for line in extract_commands(page):
        _, command, *arguments = shlex.split(line, comments=True)
        options = {
            option
            for parameter in get_command(app).commands[command].params
            for option in parameter.opts
        }
        assert set(re.findall(r"--[a-z-]+", " ".join(arguments))) <= options, line
        if "[" not in line and not CLUSTER_PATTERN.search(line):
            result = CliRunner().invoke(app, [command, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
    namespace = {}
    for snippet in extract_code_blocks(page, "python"):
        code = compile(snippet, get_page_name(page), "exec")
        if not CLUSTER_PATTERN.search(snippet):
            exec(code, namespace)


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_relative_links_resolve(page):
    inline = (child for token in parse_tokens(page) for child in token.children or ())
    targets = filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline))
    for link in (link for link in map(urlsplit, targets) if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        assert target.exists(), link.path
        assert not link.fragment or link.fragment in extract_anchors(target), link.geturl()
