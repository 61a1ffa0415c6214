"""An additive proportional-odds model whose penalties are estimated by empirical Bayes."""
