# The external validation of McLernon et al. (2023), Annals of Internal Medicine 176:105.
# cohorts.csv.gz is derived by scripts/validation/scoring/mclernon.R from `rotterdam` (Royston and
# Altman 2013) and `gbsg` (Schumacher et al. 1994) in Terry Therneau's R package survival (LGPL-2+).
name: mclernon
dataset: {path: cohorts.csv.gz, time: years, event: status, id: id, time_unit: years}
splits: {kind: column, column: split}
# The published AUC, Brier score and IPA are reproduced at 4.99 years. At 5 they differ by up to
# 0.006, because two patients are censored on day 1,826.
scoring: {times: [4.99], until: 5, thresholds: [0.23]}
selection: false
models:
  basic:
    type: cox
    columns: [size, nodes, grade]
    transforms: {nodes: {spline: [0, 1, 9]}}
  with-pgr:
    type: cox
    transforms: {nodes: {spline: [0, 1, 9]}, pgr: {spline: [0, 41, 486]}}
