"""The test sets of an experiment, one by one and pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from survbench.data.outcome import Outcome
from survbench.metrics.held_out import HeldOutPredictions
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.stats.intervals import SplitVariance, compute_split_variance
from survbench.stats.ipcw import IpcwOutcome
from survbench.stats.start_time import condition_on_start
from survbench.store.results import Results, SplitFit


class HeldOutSets:
    """The test set of every split. Sort orders and censoring weights are shared by all models.

    `patient` (rows,) groups the rows of `outcome`, and `test_indices` has each split's test rows.
    Without ids, `patient` groups identical rows: they share a resampling weight, but are counted
    as different patients. Under delayed entry, rows that exit by `start_time` are not scored.
    """

    def __init__(
        self,
        outcome: Outcome,
        patient: Array,
        test_indices: Sequence[Array],
        start_time: float = 0.0,
        has_patient_ids: bool = True,
    ) -> None:
        self._has_patient_ids = has_patient_ids
        self.outcome, self.start_time = outcome, start_time
        self._patient_index = _factorize(patient)
        self.patient_count = int(self._patient_index.max()) + 1
        conditioned = [condition_on_start(outcome.take(rows), start_time) for rows in test_indices]
        self._scored_masks = [mask for mask, _ in conditioned]
        self.test_indices = [
            rows if mask.all() else rows[mask]
            for rows, mask in zip(test_indices, self._scored_masks, strict=True)
        ]
        """The scored rows of each split."""
        self.outcomes = [IpcwOutcome(test_outcome) for _, test_outcome in conditioned]
        self.patient_indices = [self._patient_index[rows] for rows in self.test_indices]
        self.is_resampled = len(test_indices) > 1
        """If true, the estimand is the mean over training sets, not the score of one fit."""
        self._pools: dict[tuple[int, ...], PooledSet] = {}

    def align_predictions(
        self, predictions: Mapping[int, Prediction], times: Array
    ) -> dict[int, HeldOutPredictions]:
        """Pair each split's prediction for its test rows, at `times`, with their outcomes."""
        return {
            split: HeldOutPredictions.from_prediction(
                self.outcomes[split],
                prediction if mask.all() else prediction.take(mask),
                times,
            )
            for split, prediction in sorted(predictions.items())
            if (mask := self._scored_masks[split]).any()
        }

    def compute_variance(self, influences: Mapping[int, Array]) -> SplitVariance:
        """Return the variance of a sum over splits, from influence values of shape (test rows,)."""
        contributions = (
            (self.patient_indices[split], influence) for split, influence in influences.items()
        )
        return compute_split_variance(contributions, self.patient_count)

    def pool_splits(self, splits: Sequence[int]) -> PooledSet:
        """Return the concatenated test rows of `splits`."""
        if (key := tuple(splits)) not in self._pools:
            rows = np.concatenate([self.test_indices[split] for split in splits], dtype=np.int32)
            split_index = np.repeat(
                np.array(splits, np.int32), [len(self.test_indices[split]) for split in splits]
            )
            ipcw = self.outcomes[splits[0]]
            if len(splits) > 1:
                _, outcome = condition_on_start(self.outcome.take(rows), self.start_time)
                weight = 1 if outcome.weight is None else outcome.weight
                stratum = 0 if outcome.stratum is None else outcome.stratum
                outcome = replace(
                    outcome,
                    weight=weight * compute_inverse_count_weights(rows),
                    stratum=stratum * len(self.outcomes) + split_index,
                )
                ipcw = IpcwOutcome(outcome)
            patient = self._patient_index[rows]
            unit = patient if self._has_patient_ids else rows
            self._pools[key] = PooledSet(ipcw, rows, patient, unit, split_index)
        return self._pools[key]


class PooledSet:
    """Test rows of several splits as one test set. Arrays are (pooled rows,).

    A row that is held out several times has its weight divided among them. Each split is a stratum,
    so risk scores of different fits are never compared.
    """

    def __init__(
        self, ipcw: IpcwOutcome, rows: Array, patient: Array, unit: Array, split: Array
    ) -> None:
        self.unit = unit
        """The unit of reported patient counts: the patient, or the row if there are no ids."""
        self.ipcw, self.rows, self.split = ipcw, rows, split
        self.patient = _factorize(patient)
        self.patient_count = int(self.patient.max(initial=0)) + 1
        self._cell_index = _factorize(split.astype(np.int64) * self.patient_count + self.patient)
        """A cell is one patient in one split."""
        self._cell_patient = np.zeros(self._cell_index.max(initial=0) + 1, np.int32)
        self._cell_patient[self._cell_index] = self.patient

    def take(self, indices: Array) -> PooledSet:
        ipcw = IpcwOutcome(self.ipcw.outcome.take(indices))
        arrays = self.rows, self.patient, self.unit, self.split
        return PooledSet(ipcw, *(values[indices] for values in arrays))

    def concatenate_predictions(
        self, predictions: Mapping[int, HeldOutPredictions]
    ) -> HeldOutPredictions:
        """Join the predictions of the pooled splits, which are in the same order."""
        first, *others = predictions.values()
        if not others:
            return first
        fields = [held_out.prediction.get_arrays() for held_out in predictions.values()]
        arrays = {name: np.concatenate([part[name] for part in fields]) for name in fields[0]}
        if not any(np.ptp(part[name], axis=0).any() for part in fields for name in part):
            # Each fit predicts one curve for all. Its differences between splits rank no patient.
            arrays = {
                name: np.broadcast_to(np.average(values, 0, self.ipcw.row_fraction), values.shape)
                for name, values in arrays.items()
            }
        return HeldOutPredictions.from_prediction(self.ipcw, Prediction(**arrays), first.times)

    def compute_variance(self, influence: Array) -> SplitVariance:
        """Return what `HeldOutSets.compute_variance` does, from concatenated influence values."""
        by_cell = np.bincount(self._cell_index, influence)
        by_patient = np.bincount(self._cell_patient, by_cell)
        unaveraged = np.bincount(self._cell_patient) @ np.bincount(self._cell_patient, by_cell**2)
        return SplitVariance(float(by_patient @ by_patient), float(unaveraged))


def _factorize(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1].astype(np.int32)


def get_successful_fits(results: Results, model: str) -> dict[int, SplitFit]:
    fits = (fit for fit in results.split_fits if fit.model == model and fit.failure is None)
    return {fit.split: fit for fit in sorted(fits, key=lambda fit: fit.split)}


def compute_inverse_count_weights(indices: Array) -> Array:
    """Return 1 / multiplicity per element, so that each distinct index has total weight 1."""
    return 1 / np.bincount(indices)[indices]
