import json
from pathlib import Path

import numpy as np
import pytest

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import validate_config
from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.preprocessing.features import count_features, fit_preprocessor
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.preprocessing.splines import select_knots
from survbench.stats.cox_fit import fit_cox
from survbench.store.serialization import deserialize_value, serialize_value

REFERENCE = json.loads((Path(__file__).parent / "terms.json").read_text())
NAMES = ("age", "bili", "nodes", "sex", "stage")
RAW = Cohort(
    np.array([REFERENCE["cohort"][name] for name in NAMES], dtype=float).T,
    Outcome(np.array(REFERENCE["cohort"]["time"]), np.array(REFERENCE["cohort"]["event"])),
    (*map(Column, NAMES[:4]), Column("stage", levels=("I", "II", "III"))),
    np.arange(150),
)
CONFIG = PreprocessingConfig(
    transforms={"age": "spline", "bili": "log", "nodes": {"spline": [0, 2, 6]}},
    interactions=[["age", "sex"], ["bili", "stage"]],
    reference_levels={"stage": "iii"},
)


@pytest.mark.parametrize("name", REFERENCE["samples"])
def test_default_knots_match_hmisc(name):
    for count, expected in enumerate(REFERENCE["knots"][name], start=3):
        assert select_knots(np.array(REFERENCE["samples"][name]), count) == pytest.approx(expected)


def test_cox_coefficients_match_r():
    features = fit_preprocessor(CONFIG, RAW)
    coefficients = fit_cox(features.transform(RAW.x), RAW.outcome).coefficients
    scales = [column.scale for column in features.columns]
    assert coefficients / scales == pytest.approx(REFERENCE["coefficients"], rel=1e-5, abs=1e-7)
    assert count_features(CONFIG, RAW) == len(scales)


def test_columns_name_their_terms_and_reference():
    columns = fit_preprocessor(CONFIG, RAW).columns
    assert [(c.name, c.term, c.reference) for c in columns[:4] + columns[7:10]] == [
        ("age", "age", ""),
        ("age'", "age", ""),
        ("age''", "age", ""),
        ("log(bili)", "bili", ""),
        ("stage=I", "stage", "III"),
        ("stage=II", "stage", "III"),
        ("age:sex", "age:sex", ""),
    ]
    assert columns[5].formula == (
        "(max(nodes - 0, 0)^3 - 1.5 * max(nodes - 2, 0)^3 + 0.5 * max(nodes - 6, 0)^3) / 36"
    )
    assert columns[-1].formula == "log(bili) * [stage=II]"


def test_stored_terms_transform_one_row_identically():
    features = fit_preprocessor(CONFIG, RAW)
    stored = Preprocessor.model_validate(deserialize_value(*serialize_value(features.model_dump())))
    assert stored.columns == features.columns
    np.testing.assert_array_equal(stored.transform(RAW.x[9:10]), features.transform(RAW.x)[9:10])


def test_screen_keeps_term_inputs_and_marks_the_rest():
    config = PreprocessingConfig(screen=1, transforms={"nodes": "log1p"})
    columns = fit_preprocessor(config, RAW).columns
    assert [c.is_screened for c in columns] == [True, False]
    assert columns[1].name == "log1p(nodes)"
    assert count_features(config, RAW) == 2


def test_new_value_without_logarithm_is_flagged_and_finite():
    features, x = fit_preprocessor(CONFIG, RAW), RAW.x[[0, 0]]
    x[:, 1] = 0, RAW.x[:, 1].min()
    assert features.flag_rows(x) == ["bili: has no logarithm, so the training minimum is used", ""]
    np.testing.assert_array_equal(*features.transform(x))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transforms": {"agee": "log"}}, "`transforms` names `agee`.*Did you mean `age`"),
        ({"transforms": {"age": "__import__('os')"}}, "is not a transform"),
        ({"transforms": {"age": {"spline": 2}}}, "3 to 7 knots"),
        ({"transforms": {"age": {"spline": [3, 2, 5]}}}, "increasing"),
        ({"transforms": {"nodes": "log"}}, "`nodes` has the value 0.*log1p"),
        ({"transforms": {"stage": "log"}}, "categorical"),
        ({"transforms": {"sex": "spline"}}, "too few distinct values"),
        ({"interactions": ["age", "sex"]}, "list of pairs"),
        ({"interactions": [["age", "age"]]}, "two different columns"),
        ({"interactions": [["age", "sex"]], "columns": ["age"]}, "`sex`, which this model's"),
        ({"reference_levels": {"stage": "IV"}}, "no level `IV`"),
        ({"reference_levels": {"sex": 1}}, "numeric"),
    ],
)
def test_invalid_term_error_names_cause(settings, message):
    with pytest.raises(InputError, match=message):
        count_features(validate_config(PreprocessingConfig, settings, "cox"), RAW)
