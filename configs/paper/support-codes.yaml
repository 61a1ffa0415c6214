# SUPPORT as DeepSurv's authors fitted it, with the codes of race and cancer as numbers.
name: paper-support-codes
dataset: {builtin: support, categorical: []}
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  rsf: {trees: 100}
  deepsurv: {}
