"""DeepSurv against Cox on real cohorts."""

from scripts.reproduction.comparison import build_concordance_table
from scripts.reproduction.experiment_report import ExperimentReport
from scripts.reproduction.simulations import HYPERPARAMETER_NOTE
from scripts.reproduction.workspace import Workspace


def run_whas(workspace: Workspace) -> ExperimentReport:
    published_split_title = "Published split (leaks)"
    runs = {
        published_split_title: workspace.run_and_tune("whas-published"),
        "Five folds by patient": workspace.run_config("whas-by-patient"),
    }
    published = {"cox": 0.669, "deepsurv": 0.779, "deepsurv-without-sex": 0.748}
    patient_ids = runs[published_split_title].outcomes.patient
    split = runs[published_split_title].splits[0]
    train_patient_ids = set(patient_ids[split.train])
    leaked_row_count = sum(patient in train_patient_ids for patient in patient_ids[split.test])
    return ExperimentReport(
        [
            build_concordance_table(
                runs,
                {(published_split_title, model): c_index for model, c_index in published.items()},
            )
        ],
        [],
        [
            f"The released file's {len(patient_ids):,} rows are {len(set(patient_ids))} patients. "
            f"In the published split, {leaked_row_count} of the {len(split.test)} test rows "
            "belong to patients in the training set, which rewards overfitting. The folds "
            "grouped by patient avoid this leakage.",
            "The file's first column marks the cases of a case-control sample, and so leaks the "
            "outcome. We exclude it, which leaves the five columns that the paper names.",
            "We cannot explain the published C of the Cox model, which has no hyperparameters.",
            HYPERPARAMETER_NOTE,
        ],
    )


def run_metabric(workspace: Workspace) -> ExperimentReport:
    results = workspace.run_and_tune("metabric")
    return ExperimentReport(
        [build_concordance_table({"": results}, {("", "cox"): 0.632, ("", "deepsurv"): 0.643})],
        [],
        [
            "The first version of the paper reports 0.688 for Cox and 0.695 for DeepSurv, on 1,981 "
            "patients and 14 columns that were never released. Those cannot be reproduced. The "
            "table has the later version's values, which are for the public file used here.",
            HYPERPARAMETER_NOTE,
        ],
    )


def run_support(workspace: Workspace) -> ExperimentReport:
    runs = {
        "Codes as numbers": workspace.run_and_tune("support-codes"),
        "Categories": workspace.run_config("support"),
    }
    return ExperimentReport(
        [build_concordance_table(runs, {("Codes as numbers", "cox"): 0.583})],
        [],
        [
            "SUPPORT is only in the later version of the paper, from which we quote the Cox "
            "result.",
            "The paper treats the race and cancer codes as numeric, which lowers the C of the "
            "Cox model. The second set of rows treats them as categorical.",
            HYPERPARAMETER_NOTE,
        ],
    )
