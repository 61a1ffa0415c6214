# DeepSurv, section 4.1.2: a Gaussian of height log(5), as the paper states it.
name: paper-gaussian-5
dataset: {builtin: gaussian, peak: 5}
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  rsf: {trees: 100}
  deepsurv: {}
