"""Loads the fixtures that several test directories share."""

pytest_plugins = [
    "tests.support.gene_cohorts",
    "tests.support.linear.cohorts",
    "tests.support.reported_study",
    "tests.support.scored_study",
    "tests.support.simulators",
    "tests.support.tables",
    "tests.support.workspace",
]
