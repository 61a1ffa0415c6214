"""Six brain-tumour studies from GlioVis, pooled. Bonato's own cohort is not public."""

import os
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from survbench.datasets.download import CohortDownload, CohortUnavailableError
from survbench.io.table import Table
from survbench.records import Array

GLIOMA = CohortDownload(
    "glioma",
    "https://raw.githubusercontent.com/msquatrito/shiny_GlioVis/"
    "eae2ce7852baf0536460fe1080b1ef395c853e59/data/datasets/",
    {
        "Ducray.Rds": "cf55b1bc098e75a714a3c9688669242467064ee5ba8c4a0c6632dca1cde9054c",
        "Freije.Rds": "640811bbb74496fc4da8efd7fb437c1c99e1c4d2f8b8902476b0b66aa54ec55e",
        "Grzmil.Rds": "620403a1a88e51547b1abb98f8ddc795c66937a90c6086946eb1558a3150901d",
        "Joo.Rds": "4e97da5e8a7da2b7777d8a64125e0a317cb6db691d96b871330922d0c4bb9314",
        "Phillips.Rds": "5b028c10e82a02ce9e67932e1467648041e9bf52a5e917377b9a5edcc6146c09",
        "Vital.Rds": "1d67b998db9c8a182b7d0ed9530d029a5b601717ffe44a0b5cd669218614bb44",
    },
    "GlioVis is under AGPL-3.0 and CC BY-NC 4.0: the data are for non-commercial use, with credit.",
)

_GRADES = {"II": 2, "III": 3, "IV": 4}
_CACHE_FILE_NAME = "pooled-2.npz"
"""Cache of the pooled table (parsing the R files is slow). Increment when pooling changes."""


def load_glioma_table(download: CohortDownload = GLIOMA) -> Table:
    files, cache_path = download.fetch_files(), download.directory / _CACHE_FILE_NAME
    try:
        with cache_path.open("rb") as stream:
            pooled = dict(np.load(stream))
    except OSError, ValueError, EOFError, zipfile.BadZipFile:
        pooled = _pool_studies(files)
        if os.access(download.directory, os.W_OK):
            temporary_path = cache_path.with_name(f"{os.getpid()}-{_CACHE_FILE_NAME}")
            np.savez(temporary_path, allow_pickle=False, **pooled)
            temporary_path.replace(cache_path)
    genes = dict(zip(pooled.pop("genes").tolist(), pooled.pop("expression").T, strict=True))
    return Table.from_columns("glioma", pooled | genes)


def _pool_studies(files: dict[str, Path]) -> dict[str, Array]:
    try:
        import rdata
    except ImportError:
        raise CohortUnavailableError(
            "`glioma` requires an extra: pip install 'survbench[paper]'."
        ) from None
    import pandas as pd

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns about R attributes that are unused here
        studies = [_parse_study(path.stem, rdata.read_rds(path)) for path in files.values()]
    clinical = pd.concat([patients for patients, _ in studies])
    # R's `make.names` converted HLA-A to HLA.A in some of the studies.
    symbols = {
        name.replace("-", "."): name for _, matrix in studies for name in matrix if "-" in name
    }
    matrices = [genes.rename(columns=symbols) for _, genes in studies]
    expression = pd.concat(matrices, join="inner").sort_index(axis=1)
    columns = {name: np.array(values.tolist()) for name, values in clinical.items()}
    genes = np.array(expression.columns.tolist())
    return columns | {"genes": genes, "expression": expression.to_numpy(float)}


def _parse_study(name: str, rds_content: dict[str, Any]) -> tuple[Any, Any]:
    """Return the clinical and expression DataFrames of one study.

    Keeps one sample per patient with a known outcome and age and a grade from II to IV.
    """
    import pandas as pd

    table = rds_content["pData"]
    grade = table["Grade"].astype(object).map(_GRADES)
    patients = pd.DataFrame(
        {
            "sample": table["Sample"].astype(str),
            "study": name,
            "time": table["survival"].astype(float),
            "event": table["status"].astype(float),
            "age": table["Age"].astype(float),
            "grade": 4.0 if name == "Ducray" else grade.astype(float),  # all glioblastomas
        }
    )
    if name == "Joo":
        is_primary = (table["Recurrence"].astype(object) == "Primary").to_numpy()
        patients = patients[is_primary][~table["Patient_ID"][is_primary].duplicated().to_numpy()]
    genes = rds_content["expr"].set_index(rds_content["expr"]["Sample"].astype(str))
    patients = patients[patients["sample"].isin(genes.index)].dropna()
    patients = patients.drop_duplicates(["time", "event", "age", "grade"])
    first_gene_index = 1 + max(genes.columns.get_loc(column) for column in ("survival", "status"))
    return patients, genes.iloc[:, first_gene_index:].loc[patients["sample"]]
