"""Measure alignment on the glioma studies and on NKI, and the false alarms of its detection.

    python -m scripts.validation.preprocessing.alignment

Needs the `paper` extra and the downloaded `glioma` cohort.
"""

import numpy as np

from survbench.config.loader import load_experiment
from survbench.config.model_entries import parse_model_entry
from survbench.data.cohort import Cohort
from survbench.data.splits import assign_stratified_folds
from survbench.ingest.study import load_experiment_data
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.ensemble.weights import compute_error_gram
from survbench.models.entry import resolve_entry
from survbench.models.pipeline import Pipeline
from survbench.models.training import fit_pipeline
from survbench.stats.ipcw import IpcwOutcome

MODELS = {"cox-ridge": {"screen": 200, "folds": 5}, "rsf": {"screen": 200, "trees": 200}}
SCALES = {
    "unchanged": lambda x, rng: x,
    "shifted and rescaled by gene": lambda x, rng: (
        x * rng.uniform(2, 4, x.shape[1]) + rng.uniform(4, 12, x.shape[1])
    ),
    "z-scores": lambda x, rng: (x - x.mean(axis=0)) / x.std(axis=0),
    "unlogged": lambda x, rng: 10**x,
    "counts": lambda x, rng: rng.poisson(
        10**x * rng.lognormal(5, 1, x.shape[1]) * rng.lognormal(0, 0.5, (len(x), 1))
    ).astype(float),
}
FILE_SIZES, FILE_COUNT = (1, 2, 5, 10, 30), 100


def load_cohort(name: str) -> Cohort:
    return load_experiment_data(load_experiment({"dataset": name, "models": ["cox"]})).cohort


def fit_model(model: str, settings: dict, training: Cohort) -> Pipeline:
    return fit_pipeline(
        resolve_entry(parse_model_entry({"type": model, **settings}, model)), training, 0
    )


def compare_scores(
    pipeline: Pipeline, x: np.ndarray, test: Cohort, times: np.ndarray
) -> list[float]:
    """Return C and the Brier score before alignment, then after it."""
    aligned = pipeline.model_copy(update={"features": pipeline.features.align_to(x)})
    scores = []
    for prediction in (pipeline.predict(x, times), aligned.predict(x, times)):
        error = compute_error_gram(IpcwOutcome(test.outcome), prediction.survival[None], times)
        scores += [compute_harrell_c(test.outcome, prediction.risk), error.item() / len(test)]
    return scores


def print_row(*cells: object) -> None:
    print("|", *(f"{c:.3f} |" if isinstance(c, float) else f"{c} |" for c in cells), flush=True)


def measure_held_out_studies(cohort: Cohort) -> None:
    study = cohort.x[:, cohort.has_role("batch").argmax()]
    times = np.quantile(cohort.time[cohort.event], np.linspace(0.1, 0.9, 9))
    print_row("Model", "C", "Brier", "C, aligned", "Brier, aligned")
    for model, settings in MODELS.items():
        scores = []
        for code in np.unique(study):
            test, pipeline = (
                cohort.take(study == code),
                fit_model(model, settings, cohort.take(study != code)),
            )
            scores.append(compare_scores(pipeline, test.x, test, times))
        print_row(model, *np.mean(scores, axis=0).tolist())


def measure_other_scales(cohort: Cohort, fold: np.ndarray) -> None:
    times = np.quantile(cohort.time[cohort.event], np.linspace(0.1, 0.9, 9))
    print_row("Model", "Test scale", "Detected", "C", "Brier", "C, aligned", "Brier, aligned")
    for model, settings in MODELS.items():
        pipelines = [fit_model(model, settings, cohort.take(fold != k)) for k in range(3)]
        for name, rescale in SCALES.items():
            scores, detected_count = [], 0
            for k, pipeline in enumerate(pipelines):
                test = cohort.take(fold == k)
                x = rescale(test.x, np.random.default_rng(k))
                detected_count += pipeline.features.detect_scale_shift(x) is not None
                scores.append(compare_scores(pipeline, x, test, times))
            print_row(model, name, f"{detected_count} of 3", *np.mean(scores, axis=0).tolist())


def measure_false_alarms(cohort: Cohort, fold: np.ndarray) -> None:
    """Draw files from all held-out patients, and from the third with the highest risk."""
    rng, x = np.random.default_rng(0), cohort.x[fold == 0]
    print_row("Genes", "Patients", *(f"{size} rows" for size in FILE_SIZES))
    for gene_count in (1, 10, 200):
        pipeline = fit_model("cox-ridge", {"screen": gene_count}, cohort.take(fold != 0))
        order = np.argsort(-pipeline.predict(x, np.ones(1)).risk)
        for name, rows in (("any", order), ("highest risk", order[: len(x) // 3])):
            files = [
                [x[rng.choice(rows, size, replace=False)] for _ in range(FILE_COUNT)]
                for size in FILE_SIZES
            ]
            counts = [sum(map(bool, map(pipeline.features.detect_scale_shift, f))) for f in files]
            print_row(gene_count, name, *counts)


if __name__ == "__main__":
    glioma, nki = load_cohort("glioma"), load_cohort("nki")
    measure_held_out_studies(glioma)
    for cohort in (nki, glioma):
        fold = assign_stratified_folds(cohort.event, cohort.patient, 3, np.random.default_rng(0))
        measure_false_alarms(cohort, fold)
        if cohort is nki:
            measure_other_scales(cohort, fold)
