"""The stacked ensemble: cross-validate the members, estimate their weights, and refit them."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import ClassVar, Literal
from zlib import crc32

import numpy as np
from pydantic import Field

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.data.splits import assign_stratified_folds
from survbench.errors import FitError
from survbench.models.ensemble.members import DEFAULT_MEMBERS, Member, Members, fit_members
from survbench.models.ensemble.mixture import FittedEnsemble
from survbench.models.ensemble.weights import compute_error_gram, solve_stacking_weights
from survbench.models.protocol import Fitted, Model
from survbench.models.registry import BUILT_IN_MODELS
from survbench.records import Array
from survbench.stats.ipcw import IpcwOutcome
from survbench.stats.start_time import condition_on_start
from survbench.warning_records import WarningRecord, create_warning

RISK_QUANTILES = (np.arange(20) + 0.5) / 20
TARGET_HELD_OUT_EVENTS = 1000
"""Cross-validation stops at this many held-out events: more would barely change the weights."""
_EQUAL_WEIGHTS_WARNING = create_warning(
    "equal_weights", "There are too few events to learn weights, so they are equal."
)


class Ensemble(Model):
    """A weighted average of several models' survival curves."""

    title = "a weighted average of several models' survival curves"
    cost = 8.0
    fitted: ClassVar[type[Fitted]] = FittedEnsemble

    members: Members = Field(
        DEFAULT_MEMBERS,
        description="The models to average, written as under `models:`. Each takes its own "
        "settings, `screen`, and `ranks: true` to transform its columns to normal scores.",
    )
    weights: Literal["learnt", "equal"] = Field(
        "learnt", description="`equal` needs no cross-validation, so each member is fitted once."
    )
    folds: int = Field(5, ge=2, le=100, description="Folds that the weights are learnt on.")
    shrinkage: float = Field(5.0, ge=1e-3, description="Shrinkage towards equal weights.")

    def get_capabilities(self) -> Capabilities:
        """Return what any member supports. Start-stop fits have no curves to average."""
        members = [member.build_model().get_capabilities() for member in self.members.values()]
        union = {f.name: any(getattr(m, f.name) for m in members) for f in fields(Capabilities)}
        return Capabilities(**union | {"competing_risks": False, "start_stop": False})

    def check_data_size(self, row_count: int, column_count: int) -> str | None:
        if self.weights == "learnt":
            row_count = row_count * (self.folds - 1) // self.folds
        for label, member in self.members.items():
            member_column_count = member.count_columns(column_count)
            if size_error := member.build_model().check_data_size(row_count, member_column_count):
                return f"member `{label}`: {size_error}"
        return None

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        """Estimate the bytes of one fold's data, plus the largest member's fit and data copy."""
        member_bytes = []
        for member in self.members.values():
            member_column_count = member.count_columns(column_count)
            fit_bytes = member.build_model().estimate_memory_bytes(row_count, member_column_count)
            member_bytes.append(fit_bytes + 16.0 * row_count * member_column_count)
        return 8.0 * row_count * column_count + max(member_bytes)

    def supports_gpu_batching(self) -> bool:
        """Batch only if every member is built in: third-party models may not be thread-safe."""
        members = self.members.values()
        return all(member.type in BUILT_IN_MODELS for member in members) and any(
            member.build_model().supports_gpu_batching() for member in members
        )

    def fit(self, cohort: Cohort, seed: int) -> FittedEnsemble:
        if not cohort.event.any():
            raise FitError("The training rows have no events.")
        # Folds are padded to the size of the final fit, so that each member is compiled once.
        cohort = replace(cohort, capacity=max(cohort.capacity, len(cohort)), needs_inference=False)
        event_times = cohort.time[cohort.event]
        late_times = event_times[event_times >= min(cohort.start_time, event_times.max())]
        times = np.quantile(late_times, RISK_QUANTILES, method="inverted_cdf")
        candidates, notes = self._select_members(cohort.outcome)
        weights = dict.fromkeys(candidates, 1.0)
        errors: dict[str, str] = {}
        if self.weights == "learnt" and len(candidates) > 1:
            if len(np.unique(cohort.patient[cohort.event])) >= 2 * self.folds:
                weights, errors = self._estimate_weights(candidates, cohort, times, seed)
            else:
                notes.append(_EQUAL_WEIGHTS_WARNING)
        active = {label: candidates[label] for label, weight in weights.items() if weight > 0}
        members, refit_errors = fit_members(active, cohort, self._derive_seeds(seed, self.folds))
        template = "Member `{member}` failed and was excluded: {reason}"
        notes += [
            create_warning("failed_member", template, member=label, reason=reason)
            for label, reason in (errors | refit_errors).items()
        ]
        if not members:
            raise FitError(" ".join(note.format_message() for note in notes))
        # Warnings of default members would refer to settings that the user did not write.
        for label, member in members.items():
            if self.members[label] != DEFAULT_MEMBERS.get(label):
                notes += [_label_warning(note, label) for note in member.fitted.notes]
        total_weight = sum(weights[label] for label in members)
        weights = {label: weights[label] / total_weight for label in members}
        return FittedEnsemble(
            members=members,
            weights=weights,
            risk_times=times,
            start_time=cohort.start_time,
            notes=tuple(notes),
            diagnostics={f"weight of {label}": weights.get(label, 0.0) for label in candidates},
        )

    def _select_members(self, outcome: Outcome) -> tuple[dict[str, Member], list[WarningRecord]]:
        """Return the members that support `outcome`, and warn of other configured members."""
        members, notes = {}, []
        for label, member in self.members.items():
            features = member.build_model().get_capabilities().list_unsupported(outcome)
            if not features:
                members[label] = member
            elif member != DEFAULT_MEMBERS.get(label):
                template = "Member `{member}` does not support {features}, and was excluded."
                note = create_warning(
                    "unsupported_member", template, member=label, features=tuple(features)
                )
                notes.append(note)
        return members, notes

    def _estimate_weights(
        self,
        candidates: Mapping[str, Member],
        cohort: Cohort,
        times: Array,
        seed: int,
    ) -> tuple[dict[str, float], dict[str, str]]:
        """Return the weights of the members that fitted every fold, and the others' errors."""
        fold = assign_stratified_folds(
            cohort.event, cohort.patient, self.folds, np.random.default_rng(seed)
        )
        survival = {label: np.empty((len(cohort), len(times))) for label in candidates}
        errors: dict[str, str] = {}
        for fold_index in range(self.folds):
            members, fold_errors = fit_members(
                {label: member for label, member in candidates.items() if label not in errors},
                cohort.take(fold != fold_index),
                self._derive_seeds(seed, fold_index),
            )
            errors |= fold_errors
            test = cohort.take(fold == fold_index)
            for label, member in members.items():
                survival[label][fold == fold_index] = member.predict_cohort(test, times)
            held_out = fold <= fold_index
            if cohort.event[held_out].sum() >= TARGET_HELD_OUT_EVENTS:
                break
        if not members:
            return {}, errors
        is_followed, outcome = condition_on_start(cohort.outcome.take(held_out), cohort.start_time)
        curves = np.array([survival[label][held_out][is_followed] for label in members])
        gram = compute_error_gram(IpcwOutcome(outcome), curves, times)
        weights = solve_stacking_weights(gram, self.shrinkage)
        return dict(zip(members, weights.tolist(), strict=True)), errors

    def _derive_seeds(self, seed: int, fit_index: int) -> dict[str, int]:
        """Derive seeds from the labels, so that adding a member changes no other member's fit."""
        return {label: crc32(f"{seed} {fit_index} {label}".encode()) for label in self.members}


def _label_warning(note: WarningRecord, label: str) -> WarningRecord:
    template = "Member `{member}`: " + note.template
    return create_warning(note.code, template, **note.values | {"member": label})
