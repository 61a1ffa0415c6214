import pytest

from survbench.errors import InputError
from survbench.experiment import memory


def test_memory_limits_workers_or_rejects_run(monkeypatch):
    monkeypatch.setattr(memory, "get_total_memory_bytes", lambda: 8e9)
    estimate = memory.MemoryEstimate(
        data_bytes=1e9, prediction_bytes=0, fit_bytes=3e9, largest_model="big"
    )
    assert memory.compute_max_workers(estimate) == 2
    with pytest.raises(InputError, match=r"about 10\.0 GB.*has 8\.0 GB.*models\.big"):
        memory.compute_max_workers(estimate._replace(fit_bytes=9e9))
    assert memory.compute_max_workers(estimate._replace(fit_bytes=9e9), local=False) >= 1
    with pytest.raises(InputError, match=r"splits\.repeats"):
        memory.compute_max_workers(estimate._replace(prediction_bytes=9e9))
