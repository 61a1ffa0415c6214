"""A worker's exit with its parent, without the Linux signal."""

import os
import subprocess
import sys
import threading

from survbench.execution import worker_lifetime


def test_worker_exits_although_parent_id_is_unchanged(monkeypatch):
    """On Windows, `os.getppid` returns the same id after the parent's death."""
    has_exited = threading.Event()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        monkeypatch.setattr(os, "getppid", lambda: parent.pid)
        monkeypatch.setattr(os, "_exit", lambda _: has_exited.set())
        poller = threading.Thread(target=worker_lifetime._poll_parent, args=(parent.pid,))
        poller.start()
        has_exited_early = has_exited.wait(0.3)
        parent.kill()
    poller.join()
    assert has_exited.is_set() and not has_exited_early
