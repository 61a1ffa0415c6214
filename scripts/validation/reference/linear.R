# Simulates two cohorts with tied times, and stores them with their survival and glmnet fits.
#
#   Rscript scripts/validation/reference/linear.R tests/support/linear/reference.json

suppressPackageStartupMessages({
  library(survival)
  library(glmnet)
})
set.seed(1)

simulate_cohort <- function(x, log_risk) {
  event_time <- rexp(nrow(x), exp(log_risk - mean(log_risk)))
  censoring_time <- rexp(nrow(x), 0.4)
  list(x = x, time = round(8 * pmin(event_time, censoring_time)),
       event = as.integer(event_time <= censoring_time))
}

n <- 150
x <- cbind(round(rnorm(n, 60, 10)), rbinom(n, 1, 0.4), round(rexp(n), 2), round(rnorm(n), 2))
narrow <- simulate_cohort(x, x %*% c(0.04, -0.7, 0.3, 0))
narrow$patient <- sample(90, n, replace = TRUE)
narrow$times <- c(0, 0.5, 3, 10, 20, 1000)
narrow$probe <- c(0.02, 0.5, -0.2, 0.3)
y <- Surv(narrow$time, narrow$event)

fit_cox <- function(ties) {
  fit <- coxph(y ~ x, ties = ties, control = coxph.control(eps = 1e-11))
  probe_fit <- coxph(y ~ x, ties = ties, init = narrow$probe, iter.max = 0)
  curves <- survfit(fit, newdata = data.frame(x = I(x)))[1:3]
  table <- summary(fit)
  list(
    coefficients = unname(coef(fit)),
    interval = unname(table$conf.int[, 3:4]),
    p_value = unname(table$coefficients[, 5]),
    log_likelihood = fit$loglik[2],
    clustered_errors = sqrt(diag(coxph(y ~ x, ties = ties, cluster = narrow$patient)$var)),
    hazards_p = unname(cox.zph(fit, terms = FALSE)$table[, "p"]),
    survival = unname(t(summary(curves, times = narrow$times, extend = TRUE)$surv)),
    median = unname(quantile(survfit(fit, newdata = data.frame(x = I(x))), 0.5, FALSE)[, 1]),
    probe_log_likelihood = probe_fit$loglik[1],
    probe_score = unname(colSums(residuals(probe_fit, "score")))
  )
}

fit_aft <- function(family) {
  positive <- Surv(pmax(narrow$time, min(narrow$time[narrow$time > 0]) / 2), narrow$event)
  fit <- survreg(positive ~ x, dist = family)
  null_fit <- survreg(positive ~ 1, dist = family)
  clustered <- survreg(positive ~ x, dist = family, cluster = narrow$patient)
  location <- predict(fit, type = "lp")[1:3]
  list(
    intercept = unname(coef(fit)[1]),
    coefficients = unname(coef(fit)[-1]),
    interval = unname(exp(confint(fit)[-1, ])),
    clustered_errors = unname(sqrt(diag(clustered$var))[2:5]),
    scale = fit$scale,
    log_likelihood = fit$loglik[2],
    alone = unname(c(coef(null_fit), null_fit$scale)),
    median = unname(predict(fit, type = "quantile", p = 0.5)[1:3]),
    survival = t(sapply(location, function(mu) 1 - psurvreg(narrow$times, mu, fit$scale, family)))
  )
}

n <- 60
p <- 80
genes <- round(matrix(rnorm(n * p), n) + 0.6 * rnorm(n), 1)
wide <- simulate_cohort(genes, genes[, 1:5] %*% c(0.5, -0.4, 0.8, -0.8, 0.6))
wide$fold <- sample(rep(1:5, length.out = n))

fit_penalised <- function(alpha, penalties, ties, clinical_count) {
  # glmnet rejects a time of 0, and scales the penalty factors to a mean of 1.
  outcome <- Surv(wide$time + 1, wide$event)
  factors <- as.numeric(seq_len(p) > clinical_count)
  fit_glmnet <- function(x, rows, standardize) {
    glmnet(x[rows, ], outcome[rows], family = "cox", alpha = alpha, cox.ties = ties,
           lambda = penalties * mean(factors), penalty.factor = factors, standardize = standardize,
           control = list(thresh = 1e-15, maxit = 1e7, fdev = 0, devmax = 1))
  }
  scaled <- scale(genes) * sqrt(n / (n - 1))
  compute_likelihood <- function(log_risk, rows) {
    coxph(outcome[rows] ~ offset(log_risk[rows]), ties = ties)$loglik
  }
  held_out <- sapply(1:5, function(fold) {
    rows <- wide$fold != fold
    apply(predict(fit_glmnet(scaled, rows, FALSE), scaled), 2, function(log_risk) {
      compute_likelihood(log_risk, 1:n) - compute_likelihood(log_risk, rows)
    })
  })
  list(
    type = if (alpha == 1) "cox-lasso" else "cox-ridge",
    ties = ties,
    clinical = clinical_count,
    penalties = penalties,
    coefficients = unname(t(as.matrix(coef(fit_glmnet(genes, 1:n, TRUE))))),
    held_out = unname(rowSums(held_out))
  )
}

jsonlite::write_json(
  list(
    versions = sapply(c("survival", "glmnet"), packageDescription, fields = "Version", simplify = FALSE),
    narrow = narrow,
    wide = wide,
    cox = sapply(c("efron", "breslow"), fit_cox, simplify = FALSE),
    accelerated = sapply(c("weibull", "lognormal"), fit_aft, simplify = FALSE),
    median = unname(quantile(survfit(y ~ 1), 0.5, FALSE)),
    kaplan_meier = summary(survfit(y ~ 1), times = narrow$times, extend = TRUE)$surv,
    penalised = list(
      fit_penalised(1, c(0.2, 0.12, 0.06), "efron", 0),
      fit_penalised(1, c(0.2, 0.12, 0.06), "breslow", 2),
      fit_penalised(0, c(5, 1, 0.2), "efron", 2),
      fit_penalised(0, c(5, 1, 0.2), "breslow", 0)
    )
  ),
  commandArgs(TRUE)[1], auto_unbox = TRUE, digits = I(10), na = "null"
)
