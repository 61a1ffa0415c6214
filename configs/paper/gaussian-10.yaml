# DeepSurv, section 4.1.2: a Gaussian of height log(10), as in the file that its authors released.
name: paper-gaussian-10
dataset: {builtin: gaussian, peak: 10}
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  rsf: {trees: 100}
  deepsurv: {}
