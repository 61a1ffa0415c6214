# Simulates genes and tied times, and stores each gene's likelihood ratio from the survival package.
#
#   Rscript scripts/validation/reference/screening.R tests/preprocessing/screening.json

library(survival)
set.seed(1)

n <- 80
x <- round(cbind(matrix(rnorm(6 * n), n), exp(2 * rnorm(n)), rbinom(n, 1, 0.1), rnorm(n, 2e4, 10)), 2)
event_time <- rexp(n, exp(2 * x[, 1] - 0.5 * x[, 2]))
censoring_time <- rexp(n, 0.4)
time <- ceiling(10 * pmin(event_time, censoring_time))
y <- Surv(time, event_time <= censoring_time)

compute_ratios <- function(fit) apply(x, 2, function(gene) 2 * diff(fit(gene)$loglik))
jsonlite::write_json(list(
  x = x, time = time, event = event_time <= censoring_time,
  cox = compute_ratios(function(gene) coxph(y ~ gene)),
  weibull = compute_ratios(function(gene) survreg(y ~ gene, dist = "weibull")),
  lognormal = compute_ratios(function(gene) survreg(y ~ gene, dist = "lognormal")),
  bh = p.adjust(c(0.01, 0.04, 0.03, 0.5, 0.002, 0.04), "BH")
), commandArgs(TRUE)[1], digits = NA)
