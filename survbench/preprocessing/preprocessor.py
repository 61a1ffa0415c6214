"""Fitted preprocessing: impute, normalise, align, then encode."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import field_serializer

from survbench.config.preprocessing import ImputationMethod
from survbench.data.cohort import Cohort, Column
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.preprocessing.alignment import Alignment, fit_alignments
from survbench.preprocessing.encoding import Encoding
from survbench.preprocessing.flags import (
    Flag,
    compute_encoding_flags,
    format_flags,
    iter_logarithm_flags,
)
from survbench.preprocessing.imputation import Imputer
from survbench.preprocessing.metagenes import Metagenes
from survbench.preprocessing.normalisation import Normaliser, normalise_matrix
from survbench.preprocessing.scale_shift import GeneGroup, find_scale_shift
from survbench.preprocessing.terms import Terms
from survbench.records import Array, Record
from survbench.warning_records import WarningRecord

MAX_ABSENT_GENE_FRACTION = 0.1


class Preprocessor(Record):
    """A raw `x` has all raw columns, but only the required ones are read.

    The defaults of the fields that format 1 lacks give that format's behaviour.
    """

    columns: tuple[Column, ...]
    """The encoding's columns, then the terms, then the metagenes."""
    encoding: Encoding
    terms: Terms | None = None
    metagenes: Metagenes | None = None
    kept_metagenes: Array
    imputation: ImputationMethod = "indicator"
    imputer: Imputer | None = None
    """A column that it does not impute gets its training median or mode from the encoding."""
    normalisers: tuple[Normaliser, ...] = ()
    gene_groups: tuple[GeneGroup, ...] = ()
    alignments: tuple[Alignment, ...] = ()
    """Set by `align_to`, for one held-out cohort."""
    alignment_notes: tuple[WarningRecord, ...] = ()
    notes: tuple[WarningRecord, ...] = ()

    @field_serializer("columns")
    def _serialize_columns(self, columns: tuple[Column, ...]) -> list[dict[str, Any]]:
        """Omit default values, which most fields of tens of thousands of genes have."""
        defaults = vars(Column(""))
        return [
            {key: value for key, value in vars(column).items() if value != defaults[key]}
            | {"name": column.name}
            for column in columns
        ]

    @property
    def required_columns(self) -> tuple[str, ...]:
        """Names of the raw columns that `transform` reads."""
        names = []
        for encoding, columns in self._iter_encodings():
            names += [column.source for column in columns]
            names += [encoding.batches.name] if encoding.batches else []
        names += [name for n in self.normalisers for name in n.reference_names]
        return tuple(dict.fromkeys(names))

    def transform(self, x: Array) -> Array:
        """Transform `x` (rows, raw columns) to float64 (rows, columns), with single imputation."""
        x = self._normalise_genes(self.imputer.impute_rows(x) if self.imputer else x)
        parts = [self.encoding.transform(x)]
        parts += [self.terms.transform(x)] if self.terms else []
        parts += [self.metagenes.transform(x)[:, self.kept_metagenes]] if self.metagenes else []
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def transform_cohort(self, raw: Cohort) -> Cohort:
        validation = raw.validation
        if validation is not None:
            validation = self.align_to(validation.x).transform_cohort(validation)
        return replace(raw, x=self.transform(raw.x), columns=self.columns, validation=validation)

    def iter_training_cohorts(self, raw: Cohort) -> Iterator[Cohort]:
        """Yield the encoded cohorts to fit: one, or one per imputation if a value is missing."""
        if self.imputation == "complete_cases":
            yield self.transform_cohort(raw.take(~self.find_missing_inputs(raw.x).any(axis=1)))
        elif (
            self.imputer
            and self.imputation == "multiple"
            and self.find_incomplete_rows(raw.x).any()
        ):
            for x in self.imputer.iter_training_completions(raw):
                yield self.transform_cohort(replace(raw, x=x))
        else:
            yield self.transform_cohort(raw)

    def find_incomplete_rows(self, x: Array) -> Array:
        """Return a mask of the raw rows whose prediction is averaged over `draw_completions`."""
        return self.imputer.find_incomplete_rows(x) if self.imputer else np.zeros(len(x), bool)

    def draw_completions(self, x: Array) -> list[Array]:
        """Return copies of the raw rows `x`, each with one draw of the missing values."""
        return self.imputer.draw_completions(x) if self.imputer else [x]

    def find_missing_inputs(self, x: Array) -> Array:
        """Return a mask (rows, inputs) of the missing values in the model's raw columns."""
        sources = np.concatenate([encoding.source for encoding, _ in self._iter_encodings()])
        return np.isnan(x)[:, np.unique(sources)]

    def find_unpredictable_rows(self, x: Array) -> Array:
        """Return a mask of the raw rows that lack more than half of the model's inputs."""
        is_missing = self.find_missing_inputs(x)
        return 2 * is_missing.sum(axis=1) > is_missing.shape[1]

    def check_absent_genes(self, x: Array) -> None:
        """Raise `InputError` if too many of the model's normalised genes are in no row of `x`.

        The reader's limit covers all `required_columns`, most of which may only give size factors.
        """
        names = {
            source: column.source
            for encoding, columns in self._iter_encodings()
            for source, column in zip(encoding.source.tolist(), columns, strict=True)
        }
        for genes in (normaliser.genes for normaliser in self.normalisers):
            absent = [names[j] for j in genes[np.isnan(x).all(axis=0)[genes]].tolist()]
            if len(absent) > MAX_ABSENT_GENE_FRACTION * len(genes):
                raise InputError(
                    f"The new data lacks {len(absent):,} of the model's {len(genes):,} genes: "
                    f"{format_truncated_list(absent)}. At most {MAX_ABSENT_GENE_FRACTION:.0%} may "
                    "be absent. Check that both files use the same kind of gene name."
                )

    def detect_scale_shift(self, x: Array) -> str | None:
        """Return the evidence that the genes of `x` are not on the training scale, or None."""
        return find_scale_shift(self.gene_groups, self.normalisers, x)

    def align_to(self, x: Array, force: bool = False) -> Preprocessor:
        """Return the preprocessing of the cohort `x`: `self`, unless a batch needs alignment.

        An unseen batch needs it, as does a batch on another scale and, with `force`, any batch.
        """
        alignments, notes = fit_alignments(self.gene_groups, self.normalisers, x, force)
        update = {"alignments": alignments, "alignment_notes": notes}
        return self.model_copy(update=update) if notes else self

    def flag_rows(self, x: Array) -> list[str]:
        """Return one string per raw row that lists its imputed, unseen and implausible values."""
        return format_flags(self._iter_flags(x), len(x))

    def _iter_flags(self, x: Array) -> Iterator[Flag]:
        normalised, is_aligned = self._normalise_genes(x), np.zeros(len(x), bool)
        for alignment in self.alignments:
            is_aligned |= alignment.select_rows(x)
        for encoding, columns in self._iter_encodings():
            yield from compute_encoding_flags(encoding, columns, normalised)
            if batches := encoding.batches:
                mask = ~batches.seen[batches.get_batch_codes(x)] & ~is_aligned
                yield Flag(
                    "batch not seen in training, so not centred", [batches.name], mask[:, None]
                )
        if self.terms:
            yield from iter_logarithm_flags(self.terms, normalised)

    def _normalise_genes(self, x: Array) -> Array:
        output = normalise_matrix(self.normalisers, x)
        if self.alignments and output is x:
            output = np.array(x, dtype=np.float64)
        for alignment in self.alignments:
            alignment.write_aligned(x, output)
        return output

    def _iter_encodings(self) -> Iterator[tuple[Encoding, tuple[Column, ...]]]:
        yield self.encoding, self.columns[: len(self.encoding.source)]
        if self.terms:
            yield self.terms.encoding, self.terms.inputs
        if self.metagenes:
            yield self.metagenes.encoding, self.metagenes.genes
