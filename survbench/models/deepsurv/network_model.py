"""What the network models share: their settings, and training an ensemble from them."""

from itertools import pairwise
from math import inf, sqrt
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from survbench.config.search import Choices, Range, Search
from survbench.data.cohort import Cohort
from survbench.models.deepsurv.layers import Activation
from survbench.models.deepsurv.network_ensemble import NetworkEnsemble
from survbench.models.protocol import Model
from survbench.warning_records import create_warning

if TYPE_CHECKING:
    from survbench.models.deepsurv.members import ObjectiveBinder, TrainingConfig

MAX_FULL_BATCH_ROWS = 4096
"""Above this row count, `batch_size: auto` uses mini-batches of `AUTO_BATCH_SIZE`."""
AUTO_BATCH_SIZE = 1024
_NO_EARLY_STOPPING = create_warning(
    "no_early_stopping",
    "There are too few events for a validation set, so early stopping is disabled.",
)


class NetworkModel(Model):
    """The settings and training of an average of multilayer perceptrons."""

    default_search: ClassVar[Search] = {
        "activation": Choices(choices=("selu", "relu")),
        "learning_rate": Range(low=1e-3, high=3e-2, log=True),
        "weight_decay": Range(low=1e-4, high=1e-1, log=True),
        "sparsity": Range(low=1e-3, high=5e-2, log=True),
        "dropout": Choices(choices=(0.0, 0.1, 0.3)),
    }

    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(
        (32, 32), max_length=16, description="Units in each hidden layer. `[]` is a linear model."
    )
    activation: Activation = Field("selu", description="The hidden units' activation.")
    dropout: float = Field(0.0, ge=0, lt=1, description="Dropout rate of the hidden units.")
    batch_norm: bool = Field(False, description="Normalise each hidden layer over the batch.")
    weight_decay: float | None = Field(
        None,
        ge=0,
        description="L2 penalty: half of this times the sum of squared weights. By default "
        "1 / events, times sqrt(columns / 16) above 16 columns.",
    )
    sparsity: float | None = Field(
        None,
        ge=0,
        description="Group lasso penalty on each column's weights, for feature selection. By "
        "default 0.25 / sqrt(events); 0 gives the paper's loss.",
    )
    optimizer: Literal["adam", "sgd"] = Field(
        "adam", description="Adam, or gradient descent with Nesterov's momentum."
    )
    learning_rate: float | None = Field(
        None,
        gt=0,
        description="Step size. By default 0.01, divided by sqrt(columns / 16) above 16 columns.",
    )
    learning_rate_decay: float = Field(
        0.0,
        ge=0,
        description="The learning rate is divided by 1 + this times the completed epochs.",
    )
    momentum: float = Field(
        0.9, ge=0, lt=1, description="Nesterov's momentum, or Adam's first-moment decay (beta1)."
    )
    clip: float | None = Field(
        None,
        gt=0,
        description="Maximum global gradient norm. By default gradients are not clipped.",
    )
    batch_size: Literal["auto", "full"] | Annotated[int, Field(ge=2)] = Field(
        "auto", description="Rows per step. `auto` is `full` up to 4,096 rows, and 1,024 above."
    )
    epochs: int = Field(500, ge=1, le=1_000_000, description="Maximum number of epochs.")
    early_stopping: bool = Field(
        True,
        description="Keep the epoch of minimum loss on the `valid` rows, or else on a fifth of the "
        "training rows that each network holds out.",
    )
    patience: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="Epochs without a lower validation loss before training stops. By default "
        "60 / sqrt(batches), and at least 4.",
    )
    members: int = Field(10, ge=1, le=1000, description="Number of networks in the ensemble.")

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        weight_count = sum(
            input_count * unit_count
            for input_count, unit_count in pairwise((column_count, *self.hidden, 1))
        )
        rows_per_step = min(row_count, self._resolve_batch_size(row_count) or row_count)
        # In float32: three copies of x, about six arrays for each layer's activations, and the
        # weights with their optimiser's state and their stored copies.
        value_count = 3 * row_count * column_count + 6 * sum(self.hidden) * (
            rows_per_step + row_count // 5
        )
        return 4.0 * (value_count + (10 + 3 * self.members) * weight_count)

    def supports_gpu_batching(self) -> bool:
        return True

    def train_networks(
        self, cohort: Cohort, seed: int, bind_objective: ObjectiveBinder, output_count: int = 1
    ) -> tuple[NetworkEnsemble, dict[str, Any]]:
        """Train the members. Also return the traces, diagnostics and notes of `Fitted`."""
        from survbench.models.deepsurv.members import train_members

        config = self._build_training_config(cohort, output_count)
        members = train_members(cohort, config, bind_objective, seed)
        networks = NetworkEnsemble.from_members(
            [member.layers for member in members], self.activation
        )
        max_epoch_count = max(member.epoch_count for member in members)
        losses = np.stack([member.losses[:max_epoch_count] for member in members])
        traces = {"training loss": losses[..., 0]}
        if config.early_stopping:
            traces["validation loss"] = losses[..., 1]
        return networks, {
            "traces": traces,
            "diagnostics": {
                "epochs": np.mean([member.epoch_count for member in members]),
                "best_epoch": np.mean([member.best_epoch for member in members]),
            },
            "notes": () if config.early_stopping == self.early_stopping else (_NO_EARLY_STOPPING,),
        }

    def _resolve_batch_size(self, row_count: int) -> int | None:
        if self.batch_size == "auto":
            return AUTO_BATCH_SIZE if row_count > MAX_FULL_BATCH_ROWS else None
        return None if self.batch_size == "full" else self.batch_size

    def _build_training_config(self, cohort: Cohort, output_count: int) -> TrainingConfig:
        """Build the training config, with defaults derived from the cohort's size."""
        from survbench.models.deepsurv.members import TrainingConfig, can_stop_early
        from survbench.models.deepsurv.step import Hyperparameters, StaticTrainingConfig

        row_count, column_count = cohort.x.shape
        batch_size = self._resolve_batch_size(max(row_count, cohort.capacity))
        batch_count = max(1, row_count / (batch_size or row_count))
        # A step changes a pre-activation by a sum over all columns, so defaults scale with width.
        width_factor = max(1, sqrt(column_count / 16))
        event_count = max(1, int(cohort.event.sum()))
        hyperparameters = Hyperparameters(
            learning_rate=float(self.learning_rate or 0.01 / width_factor),
            learning_rate_decay=float(self.learning_rate_decay),
            momentum=float(self.momentum),
            weight_decay=float(
                width_factor / event_count if self.weight_decay is None else self.weight_decay
            ),
            sparsity=float(0.25 / sqrt(event_count) if self.sparsity is None else self.sparsity),
            max_gradient_norm=float(self.clip or inf),
            dropout=float(self.dropout),
            max_epochs=self.epochs,
            patience=self.patience or max(4, round(60 / sqrt(batch_count))),
        )
        return TrainingConfig(
            hidden=self.hidden,
            output_count=output_count,
            member_count=self.members,
            batch_size=batch_size,
            early_stopping=self.early_stopping and can_stop_early(cohort),
            static_config=StaticTrainingConfig(self.activation, self.batch_norm, self.optimizer),
            hyperparameters=hyperparameters,
        )
