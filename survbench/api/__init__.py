"""The Python API behind the commands. Functions import lazily to keep start-up fast."""

from survbench.api.experiments import check, get_best_config_path, init, run, tune
from survbench.api.results_file import ResultsFile, load, load_files, report, write_report
from survbench.errors import InputError

__all__ = [
    "InputError",
    "ResultsFile",
    "check",
    "get_best_config_path",
    "init",
    "load",
    "load_files",
    "report",
    "run",
    "tune",
    "write_report",
]
