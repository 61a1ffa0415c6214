"""Interrupt real runs at random times, and verify that they resume without data loss.

    python -m scripts.validation.interrupt [--moments 24] [--seed 0]

Each round starts from the results file of a smaller experiment and interrupts the full one several
times: by SIGKILL to the main process, by Ctrl-C, or by killing one worker. After each interruption
no process may remain and the results file must be intact. At the end of the round the resumed run
must be bitwise identical to an uninterrupted one.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

from survbench.experiment.hashing import compute_hash
from survbench.store.file import read_results
from survbench.store.partial import read_latest_results

STOP_METHODS = ("SIGKILL", "Ctrl-C", "dead worker")
STOPS_PER_ROUND = 4
MODELS = {
    "cox": {},
    "rsf": {"trees": 50},
    "deepsurv": {"epochs": 50, "members": 2},
    "aft-tree": {"trees": 10, "warmup": 200, "draws": 200},
}
_RUN_ID_VARIABLE = "SURVBENCH_INTERRUPTED_RUN"
# A shell's background jobs inherit an ignored SIGINT, so the default handler is restored.
_ENTRY_POINT = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "from survbench.cli import main; main()"
)


class RunProcess:
    """A `survbench run` process. Its descendants are identified by an inherited run id."""

    def __init__(self, config: Path, output_path: Path, *options: str) -> None:
        self._run_id = uuid.uuid4().hex
        self._log_path = output_path.with_name(f"{self._run_id}.log")
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _ENTRY_POINT, "run", config, "--out", output_path, *options],
                env=os.environ | {_RUN_ID_VARIABLE: self._run_id},
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )

    @property
    def stderr(self) -> str:
        return self._log_path.read_text()

    def list_processes(self) -> list[psutil.Process]:
        matches = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                in_session = os.getsid(process.pid) == self.process.pid
                if in_session and process.environ().get(_RUN_ID_VARIABLE) == self._run_id:
                    matches.append(process)
        return matches

    def list_workers(self) -> list[psutil.Process]:
        matches = []
        for process in self.list_processes():
            with suppress(psutil.Error):
                if "popen_loky" in " ".join(process.cmdline()):
                    matches.append(process)
        return matches

    def stop_run(self, method: str) -> bool:
        """Interrupt the run by `method`. Return False if it has already exited."""
        if self.process.poll() is not None:
            return False
        if method == "dead worker":
            while not (workers := self.list_workers()):
                if self.process.poll() is not None:
                    return False
                time.sleep(0.05)
            with suppress(psutil.Error):
                workers[0].kill()
        elif method == "Ctrl-C":
            os.killpg(self.process.pid, signal.SIGINT)  # A terminal signals the whole group.
        else:
            self.process.kill()
        return True

    def wait_for_exit(self) -> int:
        """Wait until every process of the run has exited, and return the exit code."""
        try:
            exit_code = self.process.wait(timeout=600)
            deadline = time.monotonic() + 20
            while (remaining := self.list_processes()) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert not remaining, f"processes still running after exit: {remaining}"
            return exit_code
        finally:
            for process in self.list_processes():
                process.kill()


def hash_results(path: Path) -> str:
    """Hash the contents of a results file, excluding timings."""
    results = read_results(path)
    jobs = [job.model_copy(update={"seconds": 0.0}) for job in results.jobs]
    return compute_hash(results.replace_jobs(jobs).model_dump())


def stop_and_resume(
    config: Path,
    initial_results: Path,
    expected_hash: str,
    output_path: Path,
    stops: list[tuple[str, float]],
) -> list[str]:
    """Run one round of (method, delay in seconds) `stops`. Return the methods that took effect."""
    shutil.copy(initial_results, output_path)
    valid_hashes, applied_stops = {hash_results(initial_results), expected_hash}, []
    for method, delay in stops:
        run = RunProcess(config, output_path, "--workers", "2")
        with suppress(subprocess.TimeoutExpired):
            run.process.wait(timeout=delay)
        if run.stop_run(method):
            applied_stops.append(method)
        exit_code = run.wait_for_exit()
        assert method != "dead worker" or exit_code == 0, run.stderr
        assert hash_results(output_path) in valid_hashes
        read_latest_results(output_path)
    run = RunProcess(config, output_path, "--workers", "2")
    assert run.wait_for_exit() == 0, run.stderr
    assert hash_results(output_path) == expected_hash
    return applied_stops


def _write_experiment(directory: Path) -> tuple[Path, Path]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdef"))
    death, dropout = rng.exponential(np.exp(-table["a"])), rng.exponential(2, len(table))
    table = table.assign(time=np.minimum(death, dropout), event=(death < dropout).astype(int))
    table.to_csv(directory / "cohort.csv", index=False)
    configs = directory / "smaller.yaml", directory / "full.yaml"
    for config, models in zip(configs, ({"cox": {}}, MODELS), strict=True):
        dataset = {"path": "cohort.csv", "time": "time", "event": "event"}
        raw_config = {
            "name": "stopped",
            "dataset": dataset,
            "splits": {"repeats": 3},
            "models": models,
        }
        config.write_text(yaml.safe_dump(raw_config, sort_keys=False))
    return configs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moments", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        small_config, full_config = _write_experiment(directory)
        assert RunProcess(small_config, directory / "initial.h5").wait_for_exit() == 0
        run = RunProcess(full_config, directory / "one-worker.h5", "--workers", "1")
        assert run.wait_for_exit() == 0
        start = time.monotonic()
        run = RunProcess(full_config, directory / "uninterrupted.h5", "--workers", "2")
        assert run.wait_for_exit() == 0
        seconds = time.monotonic() - start
        expected_hash = hash_results(directory / "uninterrupted.h5")
        assert hash_results(directory / "one-worker.h5") == expected_hash
        applied_stops: Counter[str] = Counter()
        while applied_stops.total() < options.moments:
            # A run survives a killed worker and completes, so that method comes last.
            methods = [*rng.choice(STOP_METHODS[:2], STOPS_PER_ROUND - 1), STOP_METHODS[2]]
            stops = [(str(method), rng.uniform(0, 0.6 * seconds)) for method in methods]
            output_path = directory / f"{uuid.uuid4().hex}.h5"
            applied_stops.update(
                stop_and_resume(
                    full_config, directory / "initial.h5", expected_hash, output_path, stops
                )
            )
            counts = dict(applied_stops)
            print(f"{applied_stops.total()} stops, all resumed exactly: {counts}", flush=True)


if __name__ == "__main__":
    main()
