"""Compare single trees with brute-force implementations and with lifelines."""

from dataclasses import replace

import numpy as np
import pytest
from lifelines import KaplanMeierFitter, NelsonAalenFitter
from scipy.special import xlogy

from survbench.data.outcome import Outcome
from survbench.models.random_forest import Bagging, ConditionalForest, RandomSurvivalForest
from survbench.models.random_forest.ranks import (
    BIN_COUNT,
    MAX_TIME_STEPS,
    bin_columns,
    encode_outcomes,
)

ONE_TREE = {"trees": 1, "bootstrap": False, "sample_share": 1, "mtry": 99}
TIMES = np.array([0, 0.1, 0.25, 0.5, 1, 2, 50])


def round_to_ties(cohort):
    return replace(cohort, x=cohort.x.round(1), outcome=Outcome(cohort.time.round(1), cohort.event))


def compute_cumulative_hazard(time, event, query_times):
    fit = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(time, event)
    return fit.cumulative_hazard_at_times(query_times).to_numpy()


def compute_kaplan_meier(time, event):
    return KaplanMeierFitter().fit(time, event).survival_function_at_times(TIMES).to_numpy()


def iter_nodes(forest, x):
    """Yield (row mask, left child's row mask or None) for each node of the first tree."""
    queue = [(0, np.ones(len(x), bool))]
    for node, node_mask in queue:
        split, link = forest.nodes[node]
        if split < 0:
            yield node_mask, None
            continue
        left = node_mask & (x[:, forest.split_column[split]] <= forest.split_value[split])
        queue += [(link, left), (link + 1, node_mask & ~left)]
        yield node_mask, left


def list_valid_cuts(x, min_leaf):
    sides = (column <= value for column in x.T for value in np.unique(column))
    return [left for left in sides if min(left.sum(), (~left).sum()) >= min_leaf]


def compute_log_rank(event, expected, left):
    sums = [(event[side].sum(), expected[side].sum()) for side in (left, ~left)]
    return sum((observed - mean) ** 2 / mean for observed, mean in sums if mean > 0)


def compute_deviance(event, expected):
    fitted = expected * event.sum() / max(expected.sum(), 1e-300)
    return -2 * xlogy(event, fitted).sum()


def compute_deviance_reduction(event, expected, left):
    return compute_deviance(event, expected) - sum(
        compute_deviance(event[s], expected[s]) for s in (left, ~left)
    )


@pytest.mark.parametrize("seed", range(3))
def test_rsf_split_maximises_log_rank(simulate_cohort, seed):
    cohort = round_to_ties(simulate_cohort(150, seed=seed))
    forest = RandomSurvivalForest(cuts=0, min_leaf=3, **ONE_TREE).fit(cohort, 0)
    splits = [node for node in iter_nodes(forest, cohort.x) if node[1] is not None]
    assert len(splits) > 3
    for node_mask, left in splits:
        node = cohort.take(node_mask)
        expected = compute_cumulative_hazard(node.time, node.event, node.time)
        best = max(
            compute_log_rank(node.event, expected, cut) for cut in list_valid_cuts(node.x, 3)
        )
        assert compute_log_rank(node.event, expected, left[node_mask]) == pytest.approx(best)


@pytest.mark.parametrize("complexity", [0, 0.03])
def test_bagging_split_maximises_deviance_reduction(simulate_cohort, complexity):
    cohort = round_to_ties(simulate_cohort(200))
    pooled = compute_cumulative_hazard(cohort.time, cohort.event, cohort.time)
    min_reduction = complexity * compute_deviance(cohort.event, pooled)
    forest = Bagging(complexity=complexity, **ONE_TREE).fit(cohort, 0)
    for node_mask, left in iter_nodes(forest, cohort.x):
        event, expected = cohort.event[node_mask], pooled[node_mask]
        reductions = [
            compute_deviance_reduction(event, expected, cut)
            for cut in list_valid_cuts(cohort.x[node_mask], 7)
        ]
        best = max(reductions, default=0)
        assert (left is not None) == (node_mask.sum() >= 20 and best > min_reduction + 1e-9)
        if left is not None:
            assert compute_deviance_reduction(event, expected, left[node_mask]) == pytest.approx(
                best
            )


def test_cforest_selects_column_then_cut(simulate_cohort):
    cohort = round_to_ties(simulate_cohort(200))
    scores = cohort.event - compute_cumulative_hazard(cohort.time, cohort.event, cohort.time)
    forest = ConditionalForest(**ONE_TREE).fit(cohort, 0)
    splits = [node for node in iter_nodes(forest, cohort.x) if node[1] is not None]
    assert len(splits) > 3
    for node_mask, left in splits:

        def compute_association(values, score=scores[node_mask]):
            return np.corrcoef(values, score)[0, 1] ** 2

        columns = [
            column for column in cohort.x[node_mask].T if list_valid_cuts(column[:, None], 7)
        ]
        best = max(
            map(
                compute_association,
                list_valid_cuts(max(columns, key=compute_association)[:, None], 7),
            )
        )
        assert compute_association(left[node_mask]) == pytest.approx(best)


@pytest.mark.parametrize("model", [RandomSurvivalForest, Bagging, ConditionalForest])
def test_single_tree_predicts_leaf_estimate(simulate_cohort, model):
    cohort = round_to_ties(simulate_cohort(120))
    forest = model(**ONE_TREE).fit(cohort, 0)
    for node_mask, left in iter_nodes(forest, cohort.x):
        if left is None:
            leaf = cohort.take(node_mask)
            if model is RandomSurvivalForest:
                expected = np.exp(-compute_cumulative_hazard(leaf.time, leaf.event, TIMES))
            else:
                expected = compute_kaplan_meier(leaf.time, leaf.event)
            assert forest.predict(leaf.x, TIMES).survival == pytest.approx(
                np.tile(expected, (len(leaf), 1))
            )


def test_bagging_pools_leaf_members_into_kaplan_meier(simulate_cohort):
    cohort = simulate_cohort(60)
    forest = Bagging(min_split=1000).fit(cohort, 0)
    members = forest.members.ravel()
    expected = compute_kaplan_meier(np.append(0, forest.steps)[members >> 1], members & 1)
    assert forest.predict(cohort.x[:1], TIMES).survival[0] == pytest.approx(expected)


def test_cforest_has_no_cardinality_bias(simulate_cohort):
    root_columns = {Bagging: [], ConditionalForest: []}
    for seed in range(200):
        cohort = simulate_cohort(100, 2, lambda x: 0 * x[:, 0], seed)
        cohort.x[:, 0] = cohort.x[:, 0] > 0
        for model in (Bagging(complexity=0, **ONE_TREE), ConditionalForest(**ONE_TREE)):
            forest = model.fit(cohort, seed)
            root_columns[type(model)].append(forest.split_column[forest.nodes[0, 0]])
    assert np.mean(root_columns[ConditionalForest]) == pytest.approx(0.5, abs=0.11)
    assert np.mean(root_columns[Bagging]) > 0.8


def test_columns_are_sampled_uniformly(simulate_cohort):
    model = RandomSurvivalForest(trees=3000, mtry=1, min_split=50)
    forest = model.fit(simulate_cohort(50, 6), 0)
    counts = np.bincount(forest.split_column[forest.nodes[forest.roots, 0]])
    assert counts == pytest.approx(np.full(6, 500), abs=80)


def test_binning_keeps_rare_values_and_balances_quantiles():
    x = np.column_stack([np.arange(25_600) == 7, np.arange(25_600.0)])
    bins = bin_columns(x).bins
    assert np.bincount(bins[0]).tolist() == [25_599, 1]
    assert np.bincount(bins[1]).tolist() == [100] * BIN_COUNT


def test_time_grid_keeps_float64_precision():
    time = 1e6 + np.arange(50) * 1e-6
    assert np.array_equal(encode_outcomes(Outcome(time, np.ones(50, bool)))[0], time)


def test_coarse_time_grid_approximates_kaplan_meier(simulate_cohort):
    cohort = simulate_cohort(8000)
    forest = Bagging(min_split=10**6, **ONE_TREE).fit(cohort, 0)
    assert len(forest.steps) == MAX_TIME_STEPS
    assert forest.predict(cohort.x[:1], TIMES[:-1]).survival[0] == pytest.approx(
        compute_kaplan_meier(cohort.time, cohort.event)[:-1], abs=0.003
    )
