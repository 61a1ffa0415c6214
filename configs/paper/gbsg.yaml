# DeepSurv, section 4.3.2: train on Rotterdam, and recommend hormone therapy in the GBSG trial.
name: paper-gbsg
dataset: gbsg
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  rsf: {trees: 100}
  deepsurv: {}
