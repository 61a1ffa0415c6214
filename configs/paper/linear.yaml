# DeepSurv, section 4.1.1: h = x0 + 2 x1.
name: paper-linear
dataset: linear
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  deepsurv: {}
