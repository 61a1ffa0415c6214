from dataclasses import replace

import numpy as np
import pytest

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.preprocessing.features import fit_preprocessor
from tests.support.omics_cohorts import detect_scales, simulate_counts, simulate_log_expression

CONVERSIONS = {
    "shifted": lambda x, rng: x + rng.uniform(2, 4, x.shape[1]),
    "z-scores": lambda x, rng: (x - x.mean(axis=0)) / x.std(axis=0),
    "wider": lambda x, rng: 4 * x - 3 * x.mean(axis=0),
    "unlogged": lambda x, rng: 2**x,
    "counts": lambda x, rng: simulate_counts(rng, x)[0],
}


@pytest.fixture
def expression(rng):
    return simulate_log_expression(rng, 400, 600)


@pytest.mark.parametrize("name", CONVERSIONS)
def test_cohort_on_another_scale_is_detected_and_aligned(name, expression, make_cohort, rng):
    raw = detect_scales(make_cohort(expression[:300]))
    features = fit_preprocessor(PreprocessingConfig(screen=20), raw)
    x = CONVERSIONS[name](expression[300:], rng)
    aligned = features.align_to(x)
    assert "median gene" in features.detect_scale_shift(x)
    assert [note.code for note in aligned.alignment_notes] == ["aligned_cohort"]
    assert np.std(aligned.transform(x) - features.transform(expression[300:])) < 0.3
    assert np.abs(aligned.transform(x).mean(axis=0)).max() < 1e-9


def test_logged_cohort_is_aligned_to_training_counts(expression, make_cohort, rng):
    counts, _ = simulate_counts(rng, expression)
    features = fit_preprocessor(PreprocessingConfig(), detect_scales(make_cohort(counts[:300])))
    assert features.detect_scale_shift(20 * counts[300:]) is None
    aligned = features.align_to(expression[300:]).transform(expression[300:])
    assert np.std(aligned - features.transform(counts[300:])) < 0.3


@pytest.mark.parametrize("gene_count", [1, 10, 200])
def test_ordinary_files_raise_no_alarm(gene_count, expression, make_cohort, rng):
    raw = detect_scales(make_cohort(expression[:300]))
    features = fit_preprocessor(PreprocessingConfig(screen=gene_count), raw)
    files = [expression[300 + rng.choice(100, size)] for size in (1, 2, 5, 12, 100) * 20]
    for x in (*files, expression[[300] * 50]):
        assert features.align_to(x) is features
    assert features.detect_scale_shift(2 ** expression[300:301])


def test_clinical_table_raises_no_alarm(make_cohort, rng):
    raw = detect_scales(make_cohort(rng.normal(size=(100, 10))), "")
    assert fit_preprocessor(PreprocessingConfig(), raw).detect_scale_shift(raw.x + 50) is None


@pytest.mark.parametrize("training_batches", [[0], [0, 1]])
def test_each_held_out_batch_is_aligned_separately(training_batches, expression, make_cohort, rng):
    batch = np.arange(400) % 4
    x = np.column_stack([batch, expression + 0.5 * rng.normal(size=(4, 600))[batch]])
    raw = detect_scales(make_cohort(x, columns=(Column("study", "batch", tuple("ABCD")),)))
    is_training = np.isin(batch, training_batches)
    features = fit_preprocessor(PreprocessingConfig(), raw.take(is_training))
    aligned = features.align_to(x)
    np.testing.assert_array_equal(
        aligned.transform(x[is_training]), features.transform(x[is_training])
    )
    for code in (2, 3):
        assert np.abs(features.transform(x[batch == code]).mean(axis=0)).mean() > 0.5
        assert np.abs(aligned.transform(x[batch == code]).mean(axis=0)).max() < 1e-9
    assert not any("batch" in flags for flags in aligned.flag_rows(x))
    validation = features.transform_cohort(replace(raw, validation=raw.take(batch == 3))).validation
    np.testing.assert_allclose(validation.x, aligned.transform(x[batch == 3]))
    assert [n.code for n in features.align_to(x[batch == 3][:4]).alignment_notes] == [
        "unaligned_batch"
    ]


def test_forced_alignment_needs_several_patients(expression, make_cohort):
    features = fit_preprocessor(PreprocessingConfig(), detect_scales(make_cohort(expression)))
    assert features.align_to(expression[:5], force=True).alignments
    with pytest.raises(InputError, match="at least 5 patients"):
        features.align_to(expression[:1], force=True)
