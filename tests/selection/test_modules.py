from dataclasses import replace

import numpy as np
import pytest

from survbench.config.selection import SelectionConfig
from survbench.selection import modules
from survbench.selection.associations import compute_associations

SELECTION = SelectionConfig(chains=2, warmup=300, draws=300)
MEMBERS = (range(40), range(40, 65), range(65, 77))


@pytest.fixture
def cohort(make_cohort, rng):
    """Three modules, of which the second is prognostic, and a cluster below the minimum size."""
    x, factors = rng.normal(size=(300, 150)), rng.normal(size=(4, 300, 1))
    for members, factor in zip((*MEMBERS, range(77, 85)), factors, strict=True):
        x[:, members] += 1.4 * factor
    x[:, 40:45] *= -1
    return make_cohort(x, 0.8 * factors[1, :, 0])


def get_members(analysis):
    return {
        name: sorted(int(gene[1:]) for gene in module.members)
        for name, module in zip(analysis.module_tests.names, analysis.modules, strict=True)
    }


def without_trees(cohort):
    return replace(cohort, outcome=replace(cohort.outcome, stratum=np.zeros(len(cohort))))


def test_planted_modules_are_recovered_and_tested(cohort):
    analysis = compute_associations(SELECTION, cohort, 0)
    assert get_members(analysis) == {f"module {k + 1}": list(m) for k, m in enumerate(MEMBERS)}
    tests, (first, *others) = analysis.module_tests, analysis.modules
    assert tests.names[0] == "module 2" and tests.low[0] < np.exp(0.8) < tests.high[0]
    assert set(first.negative_members) == {f"x{j}" for j in range(40, 45)}
    assert first.lead_genes == analysis.genes.names[:5]
    assert first.inclusion > 0.9 and max(module.inclusion for module in others) < 0.3


def test_modules_do_not_depend_on_the_outcome(cohort, rng):
    cohort = without_trees(cohort)
    permuted = replace(cohort, outcome=cohort.outcome.take(rng.permutation(300)))
    original, changed = (compute_associations(SELECTION, c, 0) for c in (cohort, permuted))
    assert get_members(original) == get_members(changed)
    assert {module.inclusion for module in original.modules} == {None}


def test_genes_beyond_the_clustering_limit_are_assigned(cohort, monkeypatch):
    monkeypatch.setattr(modules, "MAX_CLUSTERED_GENES", 50)
    x = cohort.x.copy()
    x[:, [*range(15), *range(43, 58), *range(65, 77)]] *= 10
    analysis = compute_associations(SELECTION, without_trees(replace(cohort, x=x)), 0)
    assert sorted(get_members(analysis).values()) == [list(members) for members in MEMBERS]
    assert set(analysis.modules[0].negative_members) == {f"x{j}" for j in range(40, 45)}


def test_noise_forms_no_module_in_a_small_cohort(make_cohort, rng):
    assert not compute_associations(SELECTION, make_cohort(rng.normal(size=(20, 2000))), 0).modules
