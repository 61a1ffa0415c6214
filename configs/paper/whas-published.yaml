# DeepSurv, section 4.2.1, on the published split. It leaks: most test patients also train.
name: paper-whas-published
dataset: whas
splits: {kind: column, column: split, allow_overlap: true}
tune: {sampler: random, metric: c_index, trials: 30, folds: 1}
models:
  cox: {}
  deepsurv: {}
  cox-without-sex: {type: cox, columns: &without-sex [age, bmi, heart_failure, recurrent]}
  deepsurv-without-sex: {type: deepsurv, columns: *without-sex}
