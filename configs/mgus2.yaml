# Progression of monoclonal gammopathy to a plasma cell malignancy, with death as a competing risk.
name: mgus2
seed: 0
dataset: mgus2
splits: {kind: kfold, folds: 5}
scoring: {times: [60, 120, 240]}
selection: false
models:
  cox: {}  # one cause-specific model for each cause
  fine-gray: {}
  rsf: {}
  kaplan-meier: {}  # the Aalen-Johansen estimate, without covariates
