"""Fit pipelines on simulated cohorts, without a config file."""

from survbench.backend.environment import use_compilation_cache
from survbench.config.experiment import ModelConfig
from survbench.models.entry import resolve_entry
from survbench.models.training import fit_pipeline

SHORT_CHAIN = {"trees": 10, "warmup": 100, "draws": 100, "chains": 1, "keep": 50}


def fit_model(model_type, cohort, settings=(), start_time=0.0, **preprocessing):
    entry = ModelConfig(type=model_type, settings=dict(settings), preprocessing=preprocessing)
    with use_compilation_cache():
        return fit_pipeline(resolve_entry(entry), cohort, seed=7, start_time=start_time)
