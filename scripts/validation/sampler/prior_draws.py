"""Small models and their data, sampled from the prior independently of the sampler's code."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp, wrightomega

from survbench.models.bart.aft import LogNormal
from survbench.models.bart.backfit import PADDING_SLOT, Forest
from survbench.models.bart.baselines import GammaProcess, WeibullHazard
from survbench.models.bart.frailty import Frailty
from survbench.models.bart.kernel import SamplerInput
from survbench.models.bart.likelihood import LatentState
from survbench.models.bart.prior import Prior
from survbench.models.bart.trees import Trees

TREE_COUNT, SLOT_COUNT, ROW_COUNT, UNPADDED_ROW_COUNT = 3, 5, 16, 14
ROW_MASK = np.arange(ROW_COUNT) < UNPADDED_ROW_COUNT
CUT_COUNTS = np.int32([1, 3, 9])
PRIOR = Prior(
    base=np.float32(0.9),
    power=np.float32(1.0),
    cut_counts=CUT_COUNTS,
    pseudo_counts=np.float32([0.5, 1.0, 0.3]),
    sparse=np.float32(1),
    leaf_sd=np.float32(0.6),
    noise_scale=np.float32(0.4),
    intercept_sd=np.float32(0.7),
)
BINS = np.uint8(np.random.default_rng(0).integers(0, CUT_COUNTS[:, None] + 1, (3, ROW_COUNT)))
MEAN_INCREMENTS, BASELINE_WEIGHT = np.float32([0.2, 0.5, 0.3, 0.6]), np.float32(3)


def sample_model(rng, likelihood):
    """Sample a forest and a latent state, and simulate the sampler's input from them.

    `likelihood` is `aft`, `weibull` or `cph`, with the suffix `-entry` for delayed entry.
    """
    family, _, has_entry = likelihood.partition("-")
    forest = _sample_forest(rng)
    sigma = np.sqrt(3 * PRIOR.noise_scale / rng.chisquare(3))
    entry = np.full(ROW_COUNT, 0.0 if family == "cph" else -np.inf)
    if has_entry:
        is_delayed = ROW_MASK & (np.arange(ROW_COUNT) % 4 > 0)
        low, high = (0, 1.9) if family == "cph" else (-3, -1)
        entry = np.where(is_delayed, rng.uniform(low, high, ROW_COUNT), entry)
    baseline, noise, time = _sample_entrants(rng, family, forest.fit, sigma, entry)
    sampler_entry = entry if has_entry else None
    log_censoring_time = np.maximum(rng.normal(0.5, 1, ROW_COUNT), entry + 0.1)
    if family == "aft":
        observed_time, event = _censor_times(time, log_censoring_time)
        outcome = LogNormal(ROW_MASK, event, observed_time, 0.2, sampler_entry)
    elif family == "weibull":
        time, event = _censor_times(time, log_censoring_time)
        hazard = WeibullHazard(time, event.sum(), event @ time, np.array([0.2, 0]))
        outcome = Frailty(ROW_MASK, event, hazard, 0.3, sampler_entry)
    else:
        time, event = _censor_times(time, rng.integers(2, 5, ROW_COUNT))
        # Events in odd rows are interval-censored.
        is_tied = event * (np.arange(ROW_COUNT) % 2)
        event_counts = np.bincount(time.astype(int), event, minlength=5)[:4]
        observed_time = np.where(is_tied, np.floor(time) + 1, time)
        tie_window = is_tied * (observed_time - np.maximum(np.floor(time), entry))
        hazard = GammaProcess(
            observed_time, tie_window, event_counts, MEAN_INCREMENTS, BASELINE_WEIGHT
        )
        outcome = Frailty(ROW_MASK, event, hazard, 0.3, sampler_entry)
    step_count = 8 if likelihood == "aft-entry" else 4
    latent = LatentState(time, noise, sigma, np.array(baseline), np.full(step_count, -0.7))
    return forest, latent, SamplerInput(BINS, outcome, PRIOR)


def _sample_entrants(rng, family, fit, sigma, entry):
    """Return baseline parameters, and each row's noise and time given survival to `entry`."""
    intercept = 0.2 + PRIOR.intercept_sd * rng.normal()
    if family == "aft":
        log_tail = log_ndtr((intercept + fit - entry) / sigma) - rng.exponential(size=ROW_COUNT)
        noise = -sigma * ndtri_exp(log_tail)
        return [intercept], noise, intercept + fit + noise
    if family == "weibull":
        tau = rng.exponential()
        noise, log_hazard = _sample_frailties(rng, fit, sigma, intercept + tau * entry)
        return [intercept, np.log(tau)], noise, (log_hazard - intercept) / tau
    increments = rng.gamma(BASELINE_WEIGHT * MEAN_INCREMENTS) / BASELINE_WEIGHT
    cumulative = np.append(0, increments.cumsum())
    with np.errstate(divide="ignore"):
        log_entry_hazard = np.log(np.interp(entry, range(5), cumulative))
    noise, log_hazard = _sample_frailties(rng, fit, sigma, log_entry_hazard)
    time = np.interp(np.exp(log_hazard.clip(max=80)), cumulative, range(5), right=np.inf)
    return np.log(increments), noise, time


def _sample_frailties(rng, fit, sigma, log_entry_hazard):
    """Return the frailties of entrants, by rejection sampling, and log H at their event times."""
    frailty, pending = np.zeros(ROW_COUNT), np.arange(ROW_COUNT)
    while len(pending):
        predictor = (fit + log_entry_hazard)[pending]
        # Bounding the cumulative hazard by its tangent at the mode gives a shifted normal envelope.
        mode = -wrightomega(predictor + 2 * np.log(sigma))
        offset = sigma * rng.normal(size=len(pending))
        excess = np.exp(predictor + mode) * (np.expm1(offset.clip(max=80)) - offset)
        frailty[pending] = mode + offset
        pending = pending[rng.exponential(size=len(pending)) < excess]
    log_remaining = np.log(rng.exponential(size=ROW_COUNT)) - fit - frailty
    return frailty, np.logaddexp(log_entry_hazard, log_remaining)


def _censor_times(time, censoring_time):
    event = (time < censoring_time) & ROW_MASK
    return np.minimum(time, censoring_time) * ROW_MASK, event.astype(float)


def _sample_forest(rng):
    while True:
        column_probabilities = rng.dirichlet(PRIOR.pseudo_counts)
        trees = [_sample_tree(rng, column_probabilities) for _ in range(TREE_COUNT)]
        if all(tree is not None for tree in trees):
            break
    path, column, cut, slot = (np.array(field) for field in zip(*trees, strict=True))
    leaf_mask = (path != 0) | (np.arange(SLOT_COUNT) == 0)
    value = PRIOR.leaf_sd * rng.normal(size=leaf_mask.shape) * leaf_mask
    fit = np.take_along_axis(value, slot, axis=1).sum(axis=0)
    slot[:, UNPADDED_ROW_COUNT:] = PADDING_SLOT
    split_counts = np.bincount(column[:, 1:][leaf_mask[:, 1:]], minlength=len(CUT_COUNTS)).astype(
        float
    )
    return Forest(Trees(path.T, column.T, cut.T, value.T), np.uint8(slot), fit, split_counts)


def _sample_tree(rng, column_probabilities):
    """Sample one tree, or return None if it needs more than `SLOT_COUNT` slots."""
    path, slot = np.zeros(SLOT_COUNT, np.uint32), np.zeros(ROW_COUNT, int)
    column, cut = np.zeros((2, SLOT_COUNT), np.int32)
    free_slots = list(rng.permutation(np.arange(1, SLOT_COUNT)))
    stack = [(0, 0, [0] * len(CUT_COUNTS), list(CUT_COUNTS))]
    while stack:
        node, depth, low, high = stack.pop()
        if rng.random() >= PRIOR.base * (1 + depth) ** -PRIOR.power:
            continue
        if not free_slots:
            return None
        right_slot, j = (
            free_slots.pop(),
            int(np.searchsorted(column_probabilities.cumsum()[:-1], rng.random())),
        )
        column[right_slot], cut[right_slot] = j, rng.integers(low[j], max(high[j], low[j] + 1))
        path[node], path[right_slot] = (
            path[node] | 1 << right_slot,
            path[node] | 1 << (right_slot + 16),
        )
        slot[(slot == node) & (BINS[j] > cut[right_slot])] = right_slot
        left_high, right_low = list(high), list(low)
        left_high[j], right_low[j] = min(cut[right_slot], high[j]), cut[right_slot] + 1
        stack += [(node, depth + 1, low, left_high), (right_slot, depth + 1, right_low, high)]
    return path, column, cut, slot
