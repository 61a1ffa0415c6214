"""Cohorts of the SurvSet package (Drysdale 2022; GPL, so it is installed but not bundled)."""

import numpy as np
import pandas as pd
from SurvSet.data import SurvLoader

from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome

LEAKING_COLUMNS = {"flchain": ["fac_chapter"]}  # the cause of death


def load_survset_table(name: str) -> pd.DataFrame:
    """Load a table with `pid`, `event`, `time`, numeric `num_*` and categorical `fac_*` columns."""
    return SurvLoader().load_dataset(name)["df"].drop(columns=LEAKING_COLUMNS.get(name, []))


def load_survset_cohort(name: str) -> Cohort:
    """Load a cohort with categories as integer codes and missing values as NaN."""
    table = load_survset_table(name)
    numeric, categorical = table.filter(regex="^num_"), table.filter(regex="^fac_")
    values, columns = [numeric.to_numpy(float)], [Column(label) for label in numeric]
    for label in categorical:
        codes, levels = pd.factorize(categorical[label].astype(str), sort=True)
        values.append(codes[:, None])
        columns.append(Column(label, levels=tuple(levels)))
    time, event = table["time"].to_numpy(float), table["event"].to_numpy(bool)
    return Cohort(
        np.hstack(values), Outcome(time, event), tuple(columns), pd.factorize(table["pid"])[0]
    )
