import numpy as np
import pytest

from survbench.io.sentinels import find_sentinel_codes

AGES = np.resize(np.arange(35, 87), 120)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [-9]),
        (AGES, [999]),
        (AGES, [99] * 5),
        (AGES, [-1] * 5),
        (AGES, [-9, -8, 998, 999] * 2),
        (AGES - 60, [-999, -99] * 3),
        (AGES / 3, [999.9] * 2),
        (AGES % 3, [9] * 4),
        (AGES % 20, [88, 99] * 2),
        (np.arange(0, 4000, 33), [999] * 8),
    ],
)
def test_codes_are_found(values, codes):
    assert find_sentinel_codes(np.concatenate([values, codes, [np.nan]])) == sorted(set(codes))


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 97, 99],
        [*range(0, 100, 5), 99, 99, 99],
        [*range(1, 600, 7), 991, 999],
        [*range(0, 1000, 3)],
        [*range(-9, 10)] * 5,
        [-1, 0, 1] * 20,
        [*range(10)] * 5,
        [*range(1, 30), -1, -1, -1],
        [200, 210, 999],
    ],
)
def test_ordinary_values_are_not_codes(values):
    assert find_sentinel_codes(np.array(values, dtype=float)) == []


def test_false_alarm_rate_on_simulated_integer_columns():
    rng = np.random.default_rng(0)
    alarm_count = 0
    for _ in range(1000):
        row_count, scale = rng.choice([30, 120, 1000]), 10 ** rng.uniform(0, 3)
        draws = rng.lognormal(size=row_count), rng.normal(3, 1, row_count)
        alarm_count += sum(bool(find_sentinel_codes((scale * d).round())) for d in draws)
    assert alarm_count <= 4  # 0.2% of columns
