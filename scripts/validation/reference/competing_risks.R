# Write cumulative incidences from riskRegression::CSC on tied data with three causes.
#
#   Rscript scripts/validation/reference/competing_risks.R tests/models/competing_risks_reference.json
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
set.seed(1)
row_count <- 300
data <- data.frame(
  x0 = round(rnorm(row_count), 2), x1 = rbinom(row_count, 1, 0.4), centre = rbinom(row_count, 1, 0.5)
)
latent <- with(data, cbind(
  runif(row_count, 0, 40),
  rexp(row_count, 0.05 * exp(0.6 * x0 + 0.5 * centre)),
  rexp(row_count, 0.04 * exp(0.8 * x1 - 0.4 * x0)),
  rexp(row_count, 0.015)
))
data$time <- ceiling(apply(latent, 1, min))
data$status <- apply(latent, 1, which.min) - 1
new_rows <- data.frame(x0 = c(-1, 0, 0.5, 1.2), x1 = c(0, 1, 0, 1), centre = c(0, 1, 1, 0))
times <- c(0.5, 1, 4, 7.5, 12, 18)

predict_causes <- function(formula, ties, landmark = NA) {
  fit <- CSC(formula, data, ties = ties)
  lapply(1:3, function(cause) {
    is_conditional <- !is.na(landmark)
    prediction <- predict(
      fit, new_rows, times, cause = cause, landmark = landmark, se = !is_conditional
    )
    list(incidence = prediction$absRisk, se = prediction$absRisk.se)
  })
}
formula <- Hist(time, status) ~ x0 + x1
reference <- list(
  version = as.character(packageVersion("riskRegression")),
  data = as.list(data), new_rows = as.list(new_rows), times = times,
  efron = predict_causes(formula, "efron"),
  breslow = predict_causes(formula, "breslow"),
  strata = predict_causes(Hist(time, status) ~ x0 + x1 + strata(centre), "efron"),
  landmark = predict_causes(formula, "efron", landmark = 2.5)
)
jsonlite::write_json(reference, commandArgs(TRUE)[1], digits = 10, null = "null", na = "null")
