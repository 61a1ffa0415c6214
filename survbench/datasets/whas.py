"""The Worcester Heart Attack Study, as DeepSurv's authors released it."""

import numpy as np

from survbench.data.splits import sample_holdout_mask
from survbench.datasets.download import CohortDownload
from survbench.io.table import Table

WHAS = CohortDownload(
    "whas",
    "https://raw.githubusercontent.com/jaredleekatzman/DeepSurv/"
    "41eed003e5b892c81e7855e400861fa7a2d9da4f/experiments/data/whas/",
    {"whas_train_test.h5": "2ed86f073fdbe34be10f7e485eeaf67b61004521390c46b9a18aa9b82d5e8f9c"},
    "The file is under DeepSurv's MIT licence.",
)

# x0 is excluded: it is the case indicator of a nested case-control sample, and leaks the outcome.
_COLUMN_NAMES = {"x1": "age", "x2": "sex", "x3": "bmi", "x4": "heart_failure", "x5": "recurrent"}
_COLUMN_NAMES |= {"t": "time", "e": "event"}


def load_whas_table(download: CohortDownload = WHAS) -> Table:
    """Load WHAS with the published `split` and a `patient_split` (20% of patients held out)."""
    from survbench.store.deepsurv_layout import read_deepsurv_layout

    arrays = read_deepsurv_layout(download.fetch_files()["whas_train_test.h5"])
    columns = {name: arrays[key] for key, name in _COLUMN_NAMES.items()}
    _, patient = np.unique(np.column_stack(list(columns.values())), axis=0, return_inverse=True)
    is_test = sample_holdout_mask(columns["event"], patient, 0.2, np.random.default_rng(0))
    splits = {"split": arrays["split"], "patient_split": np.where(is_test, "test", "train")}
    return Table.from_columns("whas", columns | splits | {"patient": patient})
