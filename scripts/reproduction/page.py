"""The experiment registry, and the Markdown page that combines the experiment reports."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scripts.reproduction import bonato, cohorts, recommender, simulations, tree_sweep
from scripts.reproduction.experiment_report import ExperimentReport
from scripts.reproduction.workspace import Workspace


class ExperimentEntry(NamedTuple):
    title: str
    build_report: Callable[[Workspace], ExperimentReport]


EXPERIMENTS = {
    "linear": ExperimentEntry("DeepSurv: linear simulation", simulations.run_linear),
    "gaussian": ExperimentEntry("DeepSurv: Gaussian simulation", simulations.run_gaussian),
    "treatment": ExperimentEntry("DeepSurv: treatment simulation", simulations.run_treatment),
    "whas": ExperimentEntry("DeepSurv: WHAS", cohorts.run_whas),
    "metabric": ExperimentEntry("DeepSurv: METABRIC", cohorts.run_metabric),
    "support": ExperimentEntry("DeepSurv: SUPPORT", cohorts.run_support),
    "gbsg": ExperimentEntry("DeepSurv: Rotterdam to GBSG", recommender.run_gbsg),
    "breast": ExperimentEntry("Bonato: breast cancer", bonato.run_breast),
    "brain": ExperimentEntry("Bonato: brain tumours", bonato.run_brain),
    "trees": ExperimentEntry("Bonato: the number of trees", tree_sweep.run_tree_sweep),
}

INTRODUCTION = """\
# Reproducing the two papers

The experiments of Katzman et al., *Deep Survival: A Deep Cox Proportional Hazards Network*, and of
Bonato et al. (2011), *Bayesian ensemble methods for survival prediction in gene expression data*,
comparing each published value with ours. `make paper-docs` writes this page.

```
make paper            # everything, into results/paper/
make paper-breast     # one experiment; each is named under its heading
make paper QUICK=1    # a smoke run that downloads nothing, into results/paper-quick/
```

The configs are in `configs/paper/`. Runs are resumable. The output directory has this page as
`README.md`, the tables as CSV in `tables/`, the figures as PNG and PDF in `figures/`, and results
files for `survbench report` in `runs/`. WHAS and the brain tumours are downloaded on first use, and
NKI needs the `paper` extra. An unavailable cohort is reported as missing; the others still run.

A verdict is `agrees` when the published value lies in our 95% interval. Otherwise it is `miss` if
ours is worse, and `better` if not. DeepSurv's own intervals are omitted: they are for the mean of
100 bootstrap values, and so about ten times too narrow."""
QUICK_NOTICE = "**This is a smoke run. Its results are not meaningful.**"


def get_report_path(output_directory: Path, name: str) -> Path:
    return output_directory / "chapters" / f"{name}.md"


def render_page(output_directory: Path, quick: bool) -> str:
    """Render the page from all reports in `output_directory`, including those of earlier runs."""
    blocks = [QUICK_NOTICE, INTRODUCTION] if quick else [INTRODUCTION]
    for name, entry in EXPERIMENTS.items():
        path = get_report_path(output_directory, name)
        text = path.read_text(encoding="utf-8") if path.exists() else "Not run yet."
        blocks += [f"## {entry.title}", f"`make paper-{name}`", text]
    return "\n\n".join(blocks) + "\n"
