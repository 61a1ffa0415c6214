"""Methods text: normalisation, imputation, encoding, transforms, screening and alignment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from survbench.config.preprocessing import PreprocessingConfig, Transform
from survbench.preprocessing.missing_values import DRAW_COUNT
from survbench.preprocessing.normalisation import MIN_SIZE_FACTOR_GENES
from survbench.report.formatting import format_count, format_list
from survbench.store.description import MatrixSummary
from survbench.store.results import Results

_HELD_OUT_IMPUTATION = (
    "held-out and new patients were imputed without their outcomes, and their predictions "
    "averaged over {draws} draws"
)
_IMPUTATION_STEPS = {
    "regression": "missing values in the training set were imputed once, without the outcome, from "
    "a joint normal model of the predictors' normal scores and dummy variables; ",
    "multiple": "missing values in the training set were imputed {draws} times from a "
    "bootstrapped joint normal model of the predictors, the event indicator and the Nelson-Aalen "
    "cumulative hazard, the model was fitted to each imputation, and any coefficients were pooled "
    "by Rubin's rules; ",
    "complete_cases": "only training patients with no missing predictor were used; ",
}
_MEDIAN_STEP = "missing values were imputed by the training median or the most frequent level"
_INDICATOR_STEP = ", with a missing-value indicator for each predictor that lacked 5% or more"


def describe_preprocessing(results: Results) -> Iterator[str]:
    yield from map(_describe_matrix, results.description.matrices)
    yield (
        "Categorical predictors were dummy-coded and numeric predictors standardised, using each "
        "split's training patients only."
    )
    yield from _describe_by_model(results, lambda config: _describe_steps(config, results))
    if any(note.code == "aligned_cohort" for fit in results.split_fits for note in fit.notes):
        yield (
            "In a held-out batch, or a test cohort on another scale, each gene was aligned to its "
            "training mean and standard deviation without using outcomes, so calibration is "
            "reported after alignment."
        )


def describe_missing_values(results: Results) -> Iterator[str]:
    """Yield the sentences of `describe_preprocessing` that concern missing values."""
    matrices = results.description.matrices
    yield from (_describe_matrix(matrix) for matrix in matrices if matrix.has_missing)
    yield from _describe_by_model(results, lambda config: [_describe_imputation(config)])


def _describe_by_model(
    results: Results, describe_steps: Callable[[PreprocessingConfig], Iterable[str]]
) -> Iterator[str]:
    labels_by_step = defaultdict(list)
    for label, entry in results.config.models.items():
        for step in describe_steps(entry.preprocessing):
            labels_by_step[step].append(label)
    for step, labels in labels_by_step.items():
        applies_to_all = len(labels) == len(results.config.models)
        yield f"For {'every model' if applies_to_all else format_list(labels)}, {step}."


def _describe_matrix(matrix: MatrixSummary) -> str:
    name = "" if matrix.name in ("", "expression") else f" of {matrix.name}"
    subject = f"The expression values{name} ({format_count(matrix.genes, 'gene')})"
    missing = " Any missing expression value was imputed by the gene's training median."
    if matrix.scale == "log":
        return f"{subject} were used on the scale of the input file.{missing * matrix.has_missing}"
    steps = "log2-transformed after adding a pseudo-count"
    if matrix.genes >= MIN_SIZE_FACTOR_GENES[matrix.scale]:
        steps = (
            "divided by median-of-ratios size factors, with the training patients as the "
            f"reference, and {steps}; any gene selection adjusted for the log library size and the "
            "log size factor"
        )
    scale = "counts" if matrix.scale == "counts" else "on a linear scale"
    return f"{subject}, which were {scale}, were {steps}.{missing * matrix.has_missing}"


def _describe_steps(config: PreprocessingConfig, results: Results) -> Iterator[str]:
    if (columns := config.columns) != "all":
        group_names = {"clinical": "the clinical covariates", "genes": "the genes"}
        predictors = (
            group_names[columns] if isinstance(columns, str) else format_list(list(columns))
        )
        yield f"the predictors were limited to {predictors}"
    if results.description.missing_cells:
        yield _describe_imputation(config)
    yield from (_describe_transform(*item) for item in config.transforms.items())
    for first, second in config.interactions:
        yield f"the interaction of {first} and {second} was included"
    for name, level in config.reference_levels.items():
        yield f"the reference level of {name} was {level}"
    scope = "within each training set"
    if config.blind_steps == "all":
        scope = "once on all patients, without their outcomes"
        if any(matrix.scale != "log" for matrix in results.description.matrices):
            yield f"the reference for size factors was instead computed {scope}"
    if results.config.dataset.batch and config.centre_batches:
        yield f"genes were centred by batch {scope}"
    if count := config.shave:
        yield f"genes were reduced to {format_count(count, 'metagene')} by gene shaving {scope}"
    if config.gene_sets:
        yield f"genes were averaged over predefined gene sets {scope}"
    if count := config.screen:
        genes = format_count(count, "gene")
        yield f"univariable screening within each training set retained at most {genes}"


def _describe_imputation(config: PreprocessingConfig) -> str:
    if config.imputation not in _IMPUTATION_STEPS:
        return _MEDIAN_STEP + _INDICATOR_STEP * (config.imputation == "indicator")
    draws = config.imputations if config.imputation == "multiple" else DRAW_COUNT
    return (_IMPUTATION_STEPS[config.imputation] + _HELD_OUT_IMPUTATION).format(draws=draws)


def _describe_transform(name: str, transform: Transform) -> str:
    if isinstance(transform, str):
        return f"{name} entered as log({'1 + ' * (transform == 'log1p')}{name})"
    if isinstance(transform.spline, int):
        knots = f"{transform.spline} knots at Harrell's default quantiles of each training set"
    else:
        knots = f"knots at {format_list([f'{knot:g}' for knot in transform.spline])}"
    return f"{name} entered as a restricted cubic spline with {knots}"
