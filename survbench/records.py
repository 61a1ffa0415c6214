"""The immutable base class of every config, fitted model and result."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema

Array = np.ndarray

type _Value = bool | float | str | Array | Sequence[_Value] | Mapping[str, _Value] | None

StoredValue = Annotated[_Value, GetPydanticSchema(lambda _, handler: handler(object))]
"""A value whose schema a model defines: its settings, or its fitted state.

Pydantic passes it through unchanged. The model validates it, and the store rejects other types.
"""


class Record(BaseModel):
    """Fields are arrays or JSON values, stored by `model_dump` and read by `model_validate`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True
    )
