"""Write tests/metrics/reference.json: two simulated test sets, scored by R and scikit-survival.

python -m scripts.validation.scoring.reference PYTHON_WITH_SCIKIT_SURVIVAL
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

SCRIPT_DIRECTORY = Path(__file__).parent
OUTPUT_PATH = SCRIPT_DIRECTORY.parents[2] / "tests" / "metrics" / "reference.json"


def simulate_case(tied: bool, row_count: int = 120) -> dict[str, list[Any]]:
    """Simulate a test set. If `tied`, event, censoring and horizon times tie, as do risks."""
    rng = np.random.default_rng(int(tied))
    risk = rng.normal(size=row_count).round(1 if tied else 5)
    event_time = rng.exponential(10 * np.exp(-0.8 * risk))
    censoring_time = rng.exponential(15, row_count)
    time = np.minimum(event_time, censoring_time)
    columns = {
        "time": np.ceil(time) if tied else time.round(6),
        "event": (event_time <= censoring_time).astype(int),
        "risk": risk,
        "arm": rng.integers(2, size=row_count),
        "followed": rng.integers(2, size=row_count),
        "weight": rng.uniform(1, 4, row_count).round(2),
        "times": np.array([2.0, 5.0, 7.5, 12.0]),
    }
    return {name: values.tolist() for name, values in columns.items()}


def main(sksurv_python: str) -> None:
    reference: dict[str, Any] = {
        "cases": {"tied": simulate_case(True), "untied": simulate_case(False)}
    }
    commands = {"r": ("Rscript", "reference.R"), "sksurv": (sksurv_python, "reference_sksurv.py")}
    with TemporaryDirectory() as directory:
        cases_path, values_path = Path(directory, "cases.json"), Path(directory, "values.json")
        cases_path.write_text(json.dumps(reference["cases"]))
        for name, (program, script) in commands.items():
            subprocess.run(
                [program, SCRIPT_DIRECTORY / script, cases_path, values_path], check=True
            )
            reference[name] = json.loads(values_path.read_text())
    OUTPUT_PATH.write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
