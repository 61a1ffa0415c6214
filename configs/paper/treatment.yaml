# DeepSurv, section 4.3.1: a constant risk in arm 0, and a Gaussian one in arm 1.
name: paper-treatment
dataset: treatment
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  rsf: {trees: 100}
  deepsurv: {}
