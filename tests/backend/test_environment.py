import os

from survbench.backend.environment import evict_cache_entries


def test_eviction_keeps_most_recently_used_entries(tmp_path):
    for name, access_time in {"old": 1, "newest": 3, "new": 2}.items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (access_time, 0))
    evict_cache_entries(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "newest"]
