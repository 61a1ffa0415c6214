"""An existing risk score, evaluated without fitting."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import format_suggestion
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort, Column
from survbench.errors import InputError
from survbench.models.protocol import Fitted, Model, Prediction
from survbench.records import Array


class ScoreFit(Fitted):
    """Restores the input values of an encoded column, and negates them if higher is better."""

    column_index: int
    origin: float
    scale: float

    def predict(self, x: Array, times: Array) -> Prediction:
        return Prediction(self.origin + self.scale * np.asarray(x[:, self.column_index], float))


class Score(Model):
    """The values of one column as the risk. It has no survival curve, so only ranking is scored."""

    title = "an existing risk score, evaluated without refitting"
    cost = 0.001
    capabilities = Capabilities(
        competing_risks=True, delayed_entry=True, start_stop=True, strata=True, weights=True
    )
    fitted: ClassVar[type[Fitted]] = ScoreFit

    column: str = Field(description="The numeric column that holds the score.")
    higher_is: Literal["worse", "better"] = Field(
        "worse", description="`better` for a score that rises with survival, such as Karnofsky's."
    )

    def adapt_preprocessing(self, preprocessing: PreprocessingConfig) -> PreprocessingConfig:
        """Read only `column`, and leave its values unchanged."""
        return PreprocessingConfig(
            columns=(self.column,), centre_batches=False, imputation="median"
        )

    def check_columns(self, columns: Sequence[Column], preprocessing: PreprocessingConfig) -> None:
        columns_by_name = {column.name: column for column in columns}
        if (column := columns_by_name.get(self.column)) is None:
            hint = format_suggestion(self.column, list(columns_by_name))
            raise InputError(
                f"`column` names `{self.column}`, which is not among the dataset's features. {hint}"
                " To keep a score out of another model, use that model's `columns`."
            )
        if column.levels:
            raise InputError(
                f"`column` names `{self.column}`, which is categorical and so has no order."
                " Give a numeric column, or code the levels as numbers with `dataset.replace`."
            )
        if column.expression_scale not in (None, "log"):
            raise InputError(
                f"`column` names `{self.column}`, which would be normalised as a gene."
                " List it under `dataset.clinical`."
            )

    def fit(self, cohort: Cohort, seed: int) -> ScoreFit:
        index = [column.name for column in cohort.columns].index(self.column)
        column, sign = cohort.columns[index], 1 if self.higher_is == "worse" else -1
        return ScoreFit(column_index=index, origin=sign * column.origin, scale=sign * column.scale)
