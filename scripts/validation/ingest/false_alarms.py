"""Put public cohorts through `init` and `check`, and list every stop and automatic exclusion.

    python -m scripts.validation.ingest.false_alarms [NAME ...]

The cohorts are those of SurvSet and every data frame of R's survival package. Requires the `paper`
extra, and `Rscript` on the path.
"""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from SurvSet.data import SurvLoader

from survbench import api
from survbench.config.loader import load_experiment
from survbench.errors import InputError
from survbench.ingest.decisions import format_keys

EXPORT_R_TABLES = """
setwd(commandArgs(TRUE)[1])
for (name in sub(" .*", "", data(package = "survival")$results[, "Item"])) {
  table <- getExportedValue("survival", name)
  if (is.data.frame(table)) write.csv(table, paste0("R-", name, ".csv"))
}
"""


def export_cohorts(directory: Path, names: list[str]) -> Iterator[Path]:
    """Write each cohort as a CSV file. R's tables keep their column of row names."""
    subprocess.run(["Rscript", "-", directory], input=EXPORT_R_TABLES, text=True, check=True)
    yield from (path for path in sorted(directory.glob("*.csv")) if not names or path.stem in names)
    loader = SurvLoader()
    for name in sorted(loader.df_ds.ds):
        path = directory / f"SurvSet-{name}.csv"
        if not names or path.stem in names:
            loader.load_dataset(name)["df"].to_csv(path, index=False)
            yield path


def check_cohort(path: Path) -> tuple[bool, str]:
    """Return whether `check` accepts the config of `init`, and the proposed keys or the error."""
    lines = []
    try:
        config, _ = api.init(path)
        dataset = load_experiment(config).dataset
        keys = dataset.model_dump(exclude_defaults=True, exclude={"path", "exclude", "clinical"})
        lines.append(format_keys(keys).replace("`", "").replace(" and ", ", "))
        exclusions = (line for line in config.read_text().splitlines() if line.startswith("    - "))
        lines += [line.strip() for line in exclusions if "row number" not in line]
        merges = (line for line in api.check(config).splitlines() if "merged" in line.lower())
        return True, "\n    ".join([*lines, *map(str.strip, merges)])
    except InputError as error:
        message = str(error).replace(f"{path.parent}/", "")
        return False, "\n    ".join([*lines, f"STOP {message}"])


def main() -> None:
    logging.disable(logging.WARNING)
    results = []
    with tempfile.TemporaryDirectory() as directory:
        for path in export_cohorts(Path(directory), sys.argv[1:]):
            is_accepted, text = check_cohort(path)
            results.append(is_accepted)
            print(f"{path.stem}: {text}", flush=True)
    print(f"{sum(results)} of {len(results)} tables pass without a decision.")


if __name__ == "__main__":
    main()
