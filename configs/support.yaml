# Death in 8,873 seriously ill adults, on the split that DeepSurv was published with.
name: support
seed: 0
dataset: support
splits: {kind: column, column: split}
selection: false
models:
  cox: {}
  deepsurv: {}
  cph-tree: {}
  weibull-tree: {}
  aft-tree: {}
