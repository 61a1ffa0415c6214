import numpy as np
import pytest

from survbench.config.loader import load_experiment
from survbench.config.preprocessing import PreprocessingConfig
from survbench.ingest.study import load_experiment_data
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.linear.cox import Cox
from survbench.preprocessing.features import fit_preprocessor


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        ("metabric", 0.632),
        ("gbsg", 0.656),
        ("support", 0.604),
        ({"builtin": "support", "categorical": []}, 0.583),
    ],
    ids=["metabric", "gbsg", "support", "support with codes as numbers"],
)
def test_cox_c_index_on_published_split(dataset, expected):
    study = load_experiment_data(load_experiment({"dataset": dataset, "models": ["cox"]}))
    (split,) = study.splits
    train, test = study.cohort.take(split.train), study.cohort.take(split.test)
    features = fit_preprocessor(PreprocessingConfig(), train)
    risk = (
        Cox()
        .fit(features.transform_cohort(train), 0)
        .predict(features.transform(test.x), np.empty(0))
        .risk
    )
    assert compute_harrell_c(test.outcome, risk) == pytest.approx(expected, abs=5e-4)
