"""Injected faults in acceptance ratios, which the joint-distribution test must detect."""

from unittest import mock

from survbench.models.bart import baselines, moves, truncation


def _patch_with_error(owner, name, compute_error):
    original = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *args: original(*args) + compute_error(*args))


FAULTS = {
    "aft": (
        "the grow ratio times 1.35",
        lambda: _patch_with_error(moves, "compute_log_growth_odds", lambda *_: 0.3),
    ),
    "weibull": (
        "tau's Jacobian omitted",
        lambda: _patch_with_error(
            baselines.WeibullHazard, "compute_log_ratio", lambda _, new, old, __: old[1] - new[1]
        ),
    ),
    "cph": (
        "the increments' Jacobian omitted",
        lambda: _patch_with_error(
            baselines.GammaProcess, "compute_log_ratio", lambda _, new, old, __: (old - new).sum()
        ),
    ),
    "aft-entry": (
        "the entry term omitted from the trees' ratios",
        lambda: mock.patch.object(
            truncation.NodeTruncation, "compute_log_ratios", lambda *_: (0, 0)
        ),
    ),
    **dict.fromkeys(
        ("weibull-entry", "cph-entry"),
        (
            "survival at entry taken at a frailty of 0",
            lambda: mock.patch.object(
                truncation,
                "_integrate_frailty",
                lambda log_hazard, _: log_hazard,
            ),
        ),
    ),
}
