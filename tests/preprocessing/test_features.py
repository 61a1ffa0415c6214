from dataclasses import replace

import numpy as np
import pytest

from survbench.config.loader import load_experiment
from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.ingest.study import load_experiment_data
from survbench.preprocessing.features import (
    count_features,
    fit_preprocessor,
    has_genes,
)
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.preprocessing.unsupervised import (
    compute_unsupervised_key,
    prepare_unsupervised_state,
)
from survbench.stats.cox_fit import fit_cox
from tests.support.warning_messages import format_notes

COLUMNS = (
    Column("age", "clinical", missing=0.1),
    Column("grade", "clinical", ("I", "II", "III")),
    Column("smoker", "clinical"),
    Column("arm", "treatment", ("A", "B")),
    Column("site", "batch", ("north", "south", "west")),
)


@pytest.fixture
def raw(make_cohort, rng):
    x = rng.normal(size=(120, 25))
    x[:, 0] = 20_000 + 10 * x[:, 0]
    x[:12, 0] = np.nan
    x[:, 1:5] = rng.integers(0, [3, 2, 2, 3], size=(120, 4))
    cohort = make_cohort(x, 1.5 * x[:, 9], COLUMNS)
    x[:, 5:] += 5 * x[:, [4]]
    return cohort


def get_column_names(features):
    return [column.name for column in features.columns]


def test_encoding_preserves_coefficients_in_raw_units(raw):
    config = PreprocessingConfig(columns="clinical", imputation="indicator")
    features = fit_preprocessor(config, raw)
    assert get_column_names(features) == [
        "age",
        "age missing",
        "grade=II",
        "grade=III",
        "smoker",
        "arm=B",
    ]
    assert features.required_columns == ("age", "grade", "smoker", "arm")
    age = np.where(np.isnan(raw.x[:, 0]), np.sort(raw.x[12:, 0])[53], raw.x[:, 0])
    expected = np.c_[age, np.isnan(raw.x[:, 0]), raw.x[:, 1] == 1, raw.x[:, 1] == 2, raw.x[:, 2:4]]
    x = features.transform(raw.x)
    np.testing.assert_array_equal(x[:, 1:], expected[:, 1:])
    assert (x[:, 0].mean(), x[:, 0].std()) == pytest.approx((0, 1), abs=1e-9)
    scales = [column.scale for column in features.columns]
    np.testing.assert_allclose(
        fit_cox(x, raw.outcome).coefficients / scales,
        fit_cox(expected, raw.outcome).coefficients,
    )


@pytest.mark.parametrize("settings", [{}, {"screen": 3}, {"shave": 4, "screen": 2}, {"shave": 50}])
def test_column_count_is_fixed_and_rows_transform_independently(settings, raw):
    preprocessing = PreprocessingConfig(**settings)
    for rows in (np.arange(120), np.arange(20, 26)):
        features = fit_preprocessor(preprocessing, raw.take(rows))
        x = features.transform(raw.x)
        assert x.shape == (120, count_features(preprocessing, raw))
        assert np.isfinite(x).all()
        assert "site" not in {column.source for column in features.columns}
    restored = Preprocessor.model_validate(features.model_dump())
    required_only = np.where(
        [c.name in features.required_columns for c in raw.columns], raw.x, np.nan
    )
    np.testing.assert_array_equal(restored.transform(required_only[7:8]), x[7:8])


def test_constant_training_column_encodes_as_zero(raw):
    features = fit_preprocessor(
        PreprocessingConfig(columns=("smoker", "age")), raw.take(raw.x[:, 2] == 1)
    )
    assert not features.transform(raw.x)[:, get_column_names(features).index("smoker")].any()
    assert "smoker" in format_notes(features)[0]


@pytest.mark.parametrize("unseen_level", [0, 2])
def test_flags_report_unseen_missing_and_out_of_range(unseen_level, raw):
    features = fit_preprocessor(
        PreprocessingConfig(), raw.take((raw.x[:, 1] != unseen_level) & (raw.x[:, 4] != 2))
    )
    x = np.repeat(raw.x[(raw.x[:, 1] == 1) & (raw.x[:, 4] == 0) & (raw.x[:, 0] > 0)][:1], 5, axis=0)
    x[1, 1], x[2, 0], x[3, 6], x[4, 4] = unseen_level, 60, np.nan, 2
    *flags, unseen_batch_flag = features.flag_rows(x)
    assert unseen_batch_flag.endswith("site: batch not seen in training, so not centred")
    assert flags == [
        "",
        "grade: category not seen in training",
        "age: far outside the training range",
        "x6: missing, so imputed",
    ]


@pytest.mark.parametrize("family", ["cox", "weibull", "lognormal"])
def test_screen_keeps_causal_gene_and_non_gene_columns(family, raw):
    features = fit_preprocessor(PreprocessingConfig(screen=1), raw, family)
    assert [c.source for c in features.columns if c.role == "gene"] == ["x9"]
    assert features.required_columns == ("age", "grade", "smoker", "arm", "x9", "site")


def test_batch_centring_defaults_to_training_rows(raw):
    def compute_batch_means(x, rows):
        return np.array([x[rows][raw.x[rows, 4] == site, -1].mean() for site in range(3)])

    training_rows, all_rows = np.arange(60), np.arange(120)
    x = fit_preprocessor(PreprocessingConfig(), raw.take(training_rows)).transform(raw.x)
    assert (
        np.ptp(compute_batch_means(x, training_rows))
        < 1e-12
        < 0.01
        < np.ptp(compute_batch_means(x, all_rows))
    )
    fit_once = PreprocessingConfig(blind_steps="all")
    x = fit_preprocessor(
        fit_once, raw.take(training_rows), "cox", prepare_unsupervised_state(fit_once, raw)
    ).transform(raw.x)
    assert np.ptp(compute_batch_means(x, all_rows)) < 1e-12
    x = fit_preprocessor(PreprocessingConfig(centre_batches=False), raw).transform(raw.x)
    assert np.ptp(compute_batch_means(x, all_rows)) > 2


def test_transform_preserves_validation_rows_and_capacity(raw):
    training = replace(
        raw.take(np.arange(80)), validation=raw.take(np.arange(80, 120)), capacity=99
    )
    features = fit_preprocessor(PreprocessingConfig(screen=2), training)
    cohort = features.transform_cohort(training)
    assert cohort.capacity == 99
    np.testing.assert_array_equal(cohort.validation.x, features.transform(raw.x[80:]))


def test_invalid_column_settings_raise(raw, make_cohort, rng):
    with pytest.raises(InputError, match="Did you mean `smoker`"):
        count_features(PreprocessingConfig(columns=("smokr",)), raw)
    with pytest.raises(InputError, match="`site`"):
        count_features(PreprocessingConfig(columns=("site",)), raw)
    with pytest.raises(InputError, match=r"dataset\.clinical"):
        count_features(
            PreprocessingConfig(columns="clinical"), make_cohort(rng.normal(size=(9, 2)))
        )
    with pytest.raises(InputError, match="no genes"):
        count_features(PreprocessingConfig(columns="clinical", shave=2), raw)
    assert not has_genes(PreprocessingConfig(columns="clinical"), raw)


def test_gene_sets_are_means_of_standardised_genes(raw, tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text("A\turl\tx5\tx6\tother\tx5\t\r\n\nB\t\tx6\nC\tnone\tother\n")
    preprocessing = PreprocessingConfig(columns="genes", gene_sets=path, centre_batches=False)
    key, unsupervised_state = (
        compute_unsupervised_key(preprocessing),
        prepare_unsupervised_state(preprocessing, raw),
    )
    path.write_text("A\turl\tx5\n")
    assert compute_unsupervised_key(preprocessing) != key
    path.unlink()  # simulates a worker without a shared file system
    features = fit_preprocessor(preprocessing, raw, "cox", unsupervised_state)
    assert get_column_names(features) == ["arm=B", "A", "B"]
    assert features.metagenes.get_members() == {"A": ("x5", "x6"), "B": ("x6",)}
    assert format_notes(features) == ("Gene sets with no gene in the data are excluded: C.",)
    mean = ((raw.x[:, 5:7] - raw.x[:, 5:7].mean(axis=0)) / raw.x[:, 5:7].std(axis=0)).mean(axis=1)
    np.testing.assert_allclose(features.transform(raw.x)[:, 1], mean / mean.std())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        (b"A x5 x6\n", "line 1"),
        (b"A\t.\tx5\nA\t.\tx6\n", "line 2: 'A' is listed twice"),
        (b"A\t.\tTP53\n", "TP53.*x5"),
        (b"\x1f\x8b\x08", "UTF-8"),
    ],
)
def test_invalid_gmt_error_names_file(text, message, raw, tmp_path):
    if text:
        (tmp_path / "sets.gmt").write_bytes(text)
    with pytest.raises(InputError, match=rf"sets\.gmt.*{message}"):
        count_features(PreprocessingConfig(gene_sets=tmp_path / "sets.gmt"), raw)


def test_gene_sets_match_probes_by_annotation(raw, tmp_path):
    rows = np.column_stack([raw.time, raw.event, raw.x[:, 5:8]])
    np.savetxt(tmp_path / "data.csv", rows, delimiter=",", header="t,e,p1,p2,p3", comments="")
    (tmp_path / "sets.gmt").write_text("apoptosis\t.\tBCL2\n")
    files = {"path": str(tmp_path / "data.csv"), "annotation": str(tmp_path / "probes.csv")}
    config = {"name": "sets", "dataset": files | {"time": "t", "event": "e"}, "models": ["cox"]}
    hashes = set()
    for third_symbol, members in (("BCL2", ("p1", "p3")), ("TP53", ("p1",))):
        (tmp_path / "probes.csv").write_text(f"probe,symbol\np1,BCL2\np2,ESR1\np3,{third_symbol}\n")
        study = load_experiment_data(load_experiment(config))
        features = fit_preprocessor(
            PreprocessingConfig(gene_sets=tmp_path / "sets.gmt"), study.cohort
        )
        assert features.metagenes.get_members() == {"apoptosis": members}
        hashes.add(study.data_hash)
    assert len(hashes) == 2
