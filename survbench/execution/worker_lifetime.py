"""Termination of a worker with its parent. Runs in the worker before any slow import."""

import ctypes
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

_PR_SET_PDEATHSIG = 1


def _poll_parent(parent_pid: int) -> None:
    """Poll the process itself: on Windows, `os.getppid` keeps returning a dead parent's id."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


def exit_with_parent(parent_pid: int) -> None:
    """Exit when the parent exits for any reason, and ignore SIGINT, which the parent handles."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        # The kernel's signal also stops compiled code that never releases the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    threading.Thread(target=_poll_parent, args=(parent_pid,), daemon=True).start()
