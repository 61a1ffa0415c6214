import pytest

from survbench.execution.protocol import WorkItem
from survbench.execution.scheduler import Schedule


@pytest.fixture
def schedule():
    schedule = Schedule()
    seconds_by_group = {"fast": 0.01, "medium": 0.5, "slow": 4}
    schedule.add_items(
        WorkItem(str, str, group, seconds)
        for group, seconds in seconds_by_group.items()
        for _ in range(4)
    )
    return schedule


def test_longest_groups_start_first_and_are_shared_last(schedule):
    order = [schedule.pop_item(worker).group for worker in (0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0)]
    assert order == ["slow", *["medium"] * 4, *["fast"] * 4, "slow", "slow"]


def test_measured_durations_replace_estimates(schedule):
    for worker in range(3):
        schedule.record_duration(schedule.pop_item(worker).group, 10.0)
    assert schedule.estimate_remaining_seconds() == 90
    schedule.add_items([schedule.pop_item(0)] * 2)
    assert schedule.estimate_remaining_seconds() == 100
