"""The `splits:` block."""

from typing import Annotated, Literal

from pydantic import Field

from survbench.records import Record

MAX_FOLDS = 200


class KFoldSplitConfig(Record):
    kind: Literal["kfold"] = Field("kfold", description="Cross-validation.")
    folds: int = Field(
        5, ge=2, le=MAX_FOLDS, description="The number of folds, stratified by status."
    )
    repeats: int = Field(1, ge=1, le=100, description="The number of cross-validation repeats.")


class ShuffleSplitConfig(Record):
    kind: Literal["shuffle"] = Field("shuffle", description="Repeated random splits.")
    repeats: int = Field(
        50, ge=1, le=1000, description="The number of random splits, stratified by status."
    )
    test_size: float = Field(1 / 3, gt=0, lt=1, description="The fraction of patients held out.")


class ColumnSplitConfig(Record):
    kind: Literal["column"] = Field("column", description="A predefined split.")
    column: str = Field(
        "split", description="The column of train/valid/test labels, or of each row's test fold."
    )
    allow_overlap: bool = Field(
        False, description="Accept a published split that has the same patients on both sides."
    )


SplitConfig = Annotated[
    KFoldSplitConfig | ShuffleSplitConfig | ColumnSplitConfig, Field(discriminator="kind")
]
