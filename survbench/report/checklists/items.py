"""The items of the TRIPOD+AI and REMARK reporting guidelines. Topics are paraphrased."""

from typing import NamedTuple


class Item(NamedTuple):
    number: str
    topic: str
    sources: str = ""
    """Space-separated keys of `evidence.STATEMENTS`, and names of report sections after a `#`."""
    remainder: str = ""
    """What only the authors can add to the evidence."""


class Checklist(NamedTuple):
    name: str
    citation: str
    items: tuple[Item, ...]


TRIPOD_AI_ITEMS = (
    Item("1", "Title: type of study, population and outcome"),
    Item("2", "Structured abstract"),
    Item("3a", "Clinical context, rationale and existing models"),
    Item("3b", "Target population, intended use and users"),
    Item("3c", "Known health inequalities"),
    Item("4", "Objectives"),
    Item("5a", "Data sources", "source", "provenance and representativeness"),
    Item("5b", "Dates of recruitment and follow-up"),
    Item("6a", "Setting and centres"),
    Item("6b", "Eligibility criteria", "filter", "criteria applied before export"),
    Item("6c", "Treatments and their handling", "treatment", "details of the treatments"),
    Item("7", "Data preparation and quality checks", "flow excluded", "steps before export"),
    Item("8a", "Outcome and time horizon", "outcome horizons", "the clinical definition"),
    Item("8b", "Who assessed the outcome"),
    Item("8c", "Blinding of outcome assessment"),
    Item("9a", "Choice of candidate predictors", "predictors excluded", "why they were candidates"),
    Item("9b", "Definition and timing of predictors"),
    Item("9c", "Who assessed the predictors"),
    Item("10", "Sample size", "size #sample-size", "how the size was arrived at"),
    Item("11", "Missing data", "missing"),
    Item("12a", "Partition of the data", "splits"),
    Item("12b", "Handling of predictors", "preprocessing"),
    Item(
        "12c",
        "Model building and internal validation",
        "models tuning splits #settings",
        "the rationale",
    ),
    Item("12d", "Handling of differences between centres", "centres"),
    Item("12e", "Performance measures and comparisons", "evaluation"),
    Item("12f", "Model updating", "updating"),
    Item("12g", "Computation of the evaluated predictions", "splits software"),
    Item("13", "Methods for class imbalance", "imbalance"),
    Item("14", "Fairness", "#subgroups", "the approach and its rationale"),
    Item("15", "Model output and thresholds", "output", "the rationale of any threshold"),
    Item("16", "Development and evaluation settings compared"),
    Item("17", "Ethical approval and consent"),
    Item("18a", "Funding"),
    Item("18b", "Conflicts of interest"),
    Item("18c", "Protocol"),
    Item("18d", "Registration"),
    Item("18e", "Availability of the data"),
    Item("18f", "Availability of the code", "software", "where the config can be obtained"),
    Item("19", "Patient and public involvement"),
    Item("20a", "Flow of participants", "cohort flow", "exclusions before export"),
    Item("20b", "Characteristics of participants", "#cohort", "key dates"),
    Item("20c", "Development and evaluation cohorts compared", "partitions"),
    Item("21", "Patients and events in each analysis", "split_sizes"),
    Item(
        "22",
        "Full model specification",
        "stored_models #equation #baseline",
        "how to obtain the model",
    ),
    Item(
        "23a",
        "Performance with intervals",
        "performance #metrics #horizons #calibration-metrics #net-benefit #subgroups",
    ),
    Item("23b", "Performance by centre", "centre_performance"),
    Item("24", "Results of model updating", "updating"),
    Item("25", "Interpretation"),
    Item("26", "Limitations"),
    Item(
        "27a",
        "Missing or poor inputs in use",
        "invalid_inputs",
        "how inputs are checked in practice",
    ),
    Item("27b", "Interaction and expertise required of users"),
    Item("27c", "Further research"),
)
REMARK_ITEMS = (
    Item("1", "Marker, objectives and hypotheses"),
    Item(
        "2", "Patients and eligibility", "source filter #cohort", "inclusion and exclusion criteria"
    ),
    Item("3", "Treatments and their allocation"),
    Item("4", "Specimens and their storage"),
    Item("5", "Assay and its quality control"),
    Item("6", "Case selection and follow-up", "cohort", "the sampling design and dates"),
    Item("7", "Endpoints", "outcome", "the clinical definition"),
    Item("8", "Candidate variables", "predictors excluded"),
    Item("9", "Sample size", "size #sample-size", "the rationale, power and effect size"),
    Item("10", "Statistical methods", "models regressions tuning genes missing"),
    Item(
        "11", "Handling of marker values", "preprocessing", "any cut-points applied before export"
    ),
    Item("12", "Flow of patients", "cohort flow split_sizes", "exclusions before export"),
    Item(
        "13", "Distribution of characteristics and markers", "#cohort", "any variable not tabulated"
    ),
    Item("14", "Relation of the marker to standard variables"),
    Item("15", "Univariable associations", "univariable", "a survival curve by marker level"),
    Item("16", "Multivariable effects with intervals", "multivariable"),
    Item(
        "17",
        "Effect of the marker beside all standard variables",
        "multivariable #nested-models",
        "confirmation that they are all included",
    ),
    Item(
        "18",
        "Assumptions and internal validation",
        "performance #term-tests",
        "any sensitivity analysis",
    ),
    Item("19", "Interpretation and limitations"),
    Item("20", "Implications"),
)
CHECKLISTS = (
    Checklist("TRIPOD+AI", "Collins et al. 2024", TRIPOD_AI_ITEMS),
    Checklist("REMARK", "McShane et al. 2005", REMARK_ITEMS),
)
