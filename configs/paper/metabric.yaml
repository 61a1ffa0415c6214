# DeepSurv, section 4.2.2, on the public nine-column file and its published split.
name: paper-metabric
dataset: metabric
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  rsf: {trees: 100}
  deepsurv: {}
