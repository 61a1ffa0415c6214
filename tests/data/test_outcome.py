from dataclasses import replace

import numpy as np
import pytest

from survbench.data.capabilities import Capabilities
from survbench.data.outcome import Outcome

OUTCOME = Outcome(
    np.array([4.0, 5, 6]),
    np.array([0, 1, 2]),
    entry=np.array([1.0, 2, 3]),
    stratum=np.array([0, 1, 0]),
    weight=np.array([1.0, 2, 3]),
    competing_causes=("death",),
)


def test_take_and_concatenate_keep_every_field():
    joined = OUTCOME.take(slice(1)).concatenate(OUTCOME.take(np.array([1, 2])))
    assert joined.compute_hash() == OUTCOME.compute_hash()


def test_absent_entry_is_concatenated_as_zero():
    assert replace(OUTCOME, entry=None).concatenate(OUTCOME).entry.tolist() == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("name", ["time", "status", "entry", "stratum", "weight"])
def test_hash_depends_on_each_field(name):
    changed = replace(OUTCOME, **{name: np.roll(getattr(OUTCOME, name), 1)})
    assert changed.compute_hash() != OUTCOME.compute_hash()


def test_competing_event_is_not_the_event():
    assert OUTCOME.event.tolist() == [False, True, False]
    assert OUTCOME.select_cause(2).event.tolist() == [False, False, True]


def test_unsupported_features_are_listed():
    capabilities = Capabilities(delayed_entry=True, strata=True)
    assert capabilities.list_unsupported(OUTCOME) == ["competing risks", "case weights"]
