"""Table loaders and source citations of the built-in cohorts, by name."""

from dataclasses import replace

import numpy as np

from survbench.config.builtin import SIMULATED_COHORTS
from survbench.config.dataset import DatasetConfig
from survbench.datasets.download import CohortUnavailableError
from survbench.datasets.glioma import load_glioma_table
from survbench.datasets.simulators import DEFAULT_SIZE, simulate_cohort
from survbench.datasets.whas import load_whas_table
from survbench.io.reader import read_table
from survbench.io.table import Table
from survbench.resources import DATA_DIRECTORY

CREDITS = {
    "metabric": "Curtis et al. 2012, as prepared by Katzman et al. 2018",
    "gbsg": "Foekens et al. 2000 (Rotterdam) and Schumacher et al. 1994 (GBSG)",
    "support": "Knaus et al. 1995, as prepared by Katzman et al. 2018",
    "mgus2": "Kyle et al. 2002, from Therneau's R package survival",
    "nki": "van de Vijver et al. 2002, from SurvSet",
    "glioma": "GlioVis (Bowman et al. 2017) and its Ducray, Freije, Grzmil, Joo, Phillips and "
    "Vital studies",
    "whas": "Hosmer, Lemeshow and May 2008, as prepared by Katzman et al. 2018",
} | dict.fromkeys(SIMULATED_COHORTS, "simulated as in Katzman et al. 2018")

METADATA_COLUMNS = {"split", "patient_split", "true_risk", "sample", "patient"}
"""Columns of a built-in table, or of DeepSurv's HDF5 layout, that are never predictors."""


def load_builtin_table(dataset: DatasetConfig, seed: int) -> Table:
    match name := str(dataset.builtin):
        case "nki":
            return _load_nki_table()
        case "glioma":
            return load_glioma_table()
        case "whas":
            return load_whas_table()
        case _ if name in SIMULATED_COHORTS:
            return _simulate_table(name, dataset, seed if dataset.seed is None else dataset.seed)
    return replace(read_table(DATA_DIRECTORY / f"{name}.csv", dataset), source=name)


def _simulate_table(name: str, dataset: DatasetConfig, seed: int) -> Table:
    size = dataset.size or DEFAULT_SIZE
    simulated = simulate_cohort(name, 3 * size, seed, dataset.peak)
    columns = {f"x{j}": column for j, column in enumerate(simulated.x.T)}
    columns |= {"arm": simulated.arm} if name == "treatment" else {}
    columns |= {"time": simulated.time, "event": simulated.event, "true_risk": simulated.risk}
    return Table.from_columns(
        name, columns | {"split": np.repeat(["train", "valid", "test"], size)}
    )


def _load_nki_table() -> Table:
    try:
        from SurvSet.data import SurvLoader
    except ImportError:
        raise CohortUnavailableError(
            "`nki` requires an extra: pip install 'survbench[paper]'."
        ) from None
    frame = SurvLoader().load_dataset("DBCD")["df"].drop(columns="pid")
    return Table("nki", tuple(frame.columns.str.removeprefix("num_")), frame.to_numpy(float))
