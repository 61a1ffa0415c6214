# Stores Hmisc's spline knots, and a Cox fit with a spline, a logarithm and interactions.
#
#   Rscript scripts/validation/reference/terms.R tests/preprocessing/terms.json

library(survival)
set.seed(1)

samples <- list(
  large = round(rnorm(150), 2),
  small = round(rexp(40), 2),
  tied_minimum = round(pmax(rnorm(160), -0.5), 2),
  tied_both_ends = round(pmin(pmax(rnorm(130), -1), 1), 2),
  counts = rpois(120, 3),
  few_values = rep(1:6, 20)
)
knots <- lapply(samples, function(x) {
  lapply(3:7, function(count) suppressWarnings(Hmisc::rcspline.eval(x, nk = count, knots.only = TRUE)))
})

n <- 150
cohort <- data.frame(
  age = round(rnorm(n, 60, 10)), bili = round(rlnorm(n), 2), nodes = rpois(n, 3),
  sex = rbinom(n, 1, 0.5), stage = sample(0:2, n, TRUE)
)
event_time <- rexp(n, with(cohort, exp(0.03 * (age - 60) + 0.5 * log(bili) + 0.3 * stage)))
censoring_time <- rexp(n, 0.4)
cohort$time <- ceiling(100 * pmin(event_time, censoring_time))
cohort$event <- event_time <= censoring_time
age_basis <- Hmisc::rcspline.eval(cohort$age, nk = 4, inclx = TRUE)
nodes_basis <- Hmisc::rcspline.eval(cohort$nodes, knots = c(0, 2, 6), inclx = TRUE)
fit <- coxph(
  Surv(time, event) ~ age_basis + log(bili) + nodes_basis + sex + relevel(factor(stage), "2") +
    age_basis:sex + log(bili):relevel(factor(stage), "2"),
  cohort, eps = 1e-11
)
jsonlite::write_json(
  list(samples = samples, knots = knots, cohort = as.list(cohort), coefficients = unname(coef(fit))),
  commandArgs(TRUE)[1], digits = 12
)
