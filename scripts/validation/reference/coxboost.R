# Stores the CoxBoost fits to the wide cohort that linear.R simulates.
#
#   Rscript scripts/validation/reference/coxboost.R tests/support/linear/reference.json tests/support/linear/coxboost.json

suppressPackageStartupMessages(library(CoxBoost))
paths <- commandArgs(TRUE)
wide <- jsonlite::fromJSON(paths[1])$wide
steps <- c(1, 10, 60)

fit_coxboost <- function(clinical_count) {
  mandatory <- if (clinical_count > 0) seq_len(clinical_count)
  fit <- CoxBoost(wide$time, wide$event, wide$x, unpen.index = mandatory, stepno = max(steps))
  # cv.CoxBoost is avoided: in version 1.4 its default penalty is NA, so no step updates the fit.
  scaled <- scale(wide$x)
  held_out <- sapply(1:5, function(fold) {
    rows <- which(wide$fold != fold)
    fold_fit <- CoxBoost(wide$time[rows], wide$event[rows], scaled[rows, ], unpen.index = mandatory,
                         standardize = FALSE, stepno = max(steps))
    compute_likelihood <- function(subset) {
      predict(fold_fit, scaled, wide$time, wide$event, subset, 0:max(steps), type = "logplik")
    }
    compute_likelihood(NULL) - compute_likelihood(rows)
  })
  list(
    clinical = clinical_count,
    steps = steps,
    coefficients = t(t(as.matrix(fit$coefficients[steps + 1, ])) / fit$sdx),
    held_out = rowSums(held_out)
  )
}

jsonlite::write_json(
  list(version = packageDescription("CoxBoost")$Version, fits = lapply(c(0, 2), fit_coxboost)),
  paths[2], auto_unbox = TRUE, digits = I(10)
)
