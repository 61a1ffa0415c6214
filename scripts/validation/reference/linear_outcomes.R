# Simulates a cohort with tied times, entry times, strata, weights, competing causes and recurrent
# events, and stores it with its survival, cmprsk and glmnet fits.
#
#   Rscript scripts/validation/reference/linear_outcomes.R tests/support/linear/outcomes.json

suppressPackageStartupMessages({
  library(survival)
  library(cmprsk)
  library(glmnet)
})
set.seed(2)
control <- coxph.control(eps = 1e-11)

n <- 240
data <- data.frame(
  age = round(rnorm(n, 60, 10)), sex = rbinom(n, 1, 0.4), marker = round(exp(rnorm(n)), 2) + 0.1,
  stage = sample(c("I", "II", "III"), n, TRUE), stratum = sample(0:2, n, TRUE),
  weight = round(runif(n, 0.3, 4), 1)
)
log_risk <- with(data, 0.03 * (age - 60) - 0.5 * sex + 0.3 * log(marker) + 0.4 * (stage == "III"))
latent <- cbind(rexp(n, 0.4), rexp(n, exp(log_risk)), rexp(n, 0.3 * exp(data$sex)), rexp(n, 0.2))
data$time <- ceiling(16 * apply(latent, 1, min))
data$status <- apply(latent, 1, which.min) - 1
data$event <- as.integer(data$status == 1)
data$entry <- floor(data$time * runif(n) * rbinom(n, 1, 0.6))
# Rows whose (entry, time] intervals do not overlap are assigned to one patient.
data$patient <- seq_len(n)
for (i in seq_len(n)) {
  earlier <- which(data$time == data$entry[i] & !duplicated(data$patient, fromLast = TRUE) &
                     seq_len(n) < i)
  if (length(earlier)) data$patient[i] <- data$patient[earlier[1]]
}
times <- c(3, 8, 15)
start_time <- 2
columns <- c("age", "sex", "marker")
x <- as.matrix(data[columns])
new_rows <- data[1:3, columns]

get_surv <- function(features) {
  with(data, if ("entry" %in% features) Surv(entry, time, event) else Surv(time, event))
}

fit_cox <- function(features, ties) {
  y <- get_surv(features)
  w <- if ("weight" %in% features) data$weight else rep(1, n)
  terms <- c(columns, if ("stratum" %in% features) "strata(stratum)")
  id <- if ("patient" %in% features) data$patient else seq_len(n)
  formula <- reformulate(terms, "y")
  fit <- coxph(formula, data, weights = w, ties = ties, robust = FALSE, control = control, model = TRUE)
  sandwich <- coxph(formula, data, weights = w, cluster = id, ties = ties, control = control)
  is_robust <- any(c("weight", "patient") %in% features)
  get_curve <- function(field, ...) t(sapply(1:3, function(i) {
    curve <- survfit(fit, data[i, ], conf.type = "log-log", ...)
    summary(curve, times = times, extend = TRUE)[[field]]
  }))
  start <- if ("entry" %in% features) start_time + 0.5 else 0
  list(
    features = I(features), ties = ties, coefficients = unname(coef(fit)),
    standard_errors = unname(sqrt(diag(if (is_robust) sandwich$var else fit$var))),
    log_likelihood = fit$loglik[2],
    hazards_p = if ("weight" %in% features) test_robust_trend(fit, features, ties, id)
                else unname(cox.zph(fit)$table[, "p"]),
    survival = get_curve("surv"),
    low = get_curve("lower", start.time = start), high = get_curve("upper", start.time = start)
  )
}

# The robust score test for adding x * g(t), with the rows split at every time.
test_robust_trend <- function(fit, features, ties, id) {
  rows <- transform(data, entry = entry * ("entry" %in% features), id = id,
                    stratum = stratum * ("stratum" %in% features))
  curve <- survfit(Surv(entry, time, event) ~ 1, rows)
  rows <- survSplit(Surv(entry, time, event) ~ ., rows, cut = seq_len(max(rows$time)))
  g <- 1 - stepfun(curve$time, c(1, curve$surv))(rows$time - 0.5)
  z <- as.matrix(rows[columns])
  z <- cbind(z, z * g)
  null_fit <- coxph(Surv(entry, time, event) ~ z + strata(stratum), rows, weights = weight,
                    ties = ties, init = c(coef(fit), 0, 0, 0), iter.max = 0, robust = FALSE)
  information <- solve(null_fit$var)
  scores <- rowsum(residuals(null_fit, "score") * rows$weight, rows$id)
  scores <- scores[, 4:6] - scores[, 1:3] %*% solve(information[1:3, 1:3], information[1:3, 4:6])
  total <- colSums(scores)
  variance <- crossprod(scores)
  statistics <- c(total^2 / diag(variance), total %*% solve(variance, total))
  unname(pchisq(statistics, c(1, 1, 1, 3), lower.tail = FALSE))
}

fit_penalised <- function(features, alpha) {
  y <- get_surv(features)
  if ("stratum" %in% features) y <- stratifySurv(y, data$stratum)
  w <- if ("weight" %in% features) data$weight else rep(1, n)
  fit <- glmnet(x, y, "cox", weights = w, alpha = alpha, lambda = c(0.2, 0.1, 0.05),
                cox.ties = "breslow", control = list(thresh = 1e-14))
  list(features = I(features), type = if (alpha) "cox-lasso" else "cox-ridge", penalty = 0.05,
       coefficients = as.numeric(coef(fit)[, 3]))
}

fit_crr <- function(cause) {
  fit <- crr(data$time, data$status, x, failcode = cause, gtol = 1e-12, maxiter = 50)
  curves <- predict(fit, as.matrix(new_rows))
  list(coefficients = unname(fit$coef), standard_errors = sqrt(diag(fit$var)),
       incidence = t(curves[findInterval(times, curves[, 1]), -1]))
}

fit_truncated_fine_gray <- function() {
  rows <- transform(data, id = seq_len(n))
  rows <- finegray(Surv(entry, time, factor(status)) ~ ., rows, id = id, etype = "1")
  fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ age + sex + marker, rows, weights = fgwt,
               cluster = id, ties = "breslow", control = control)
  list(coefficients = unname(coef(fit)), standard_errors = sqrt(diag(fit$var)))
}

estimate_curves <- function() {
  fit <- survfit(Surv(entry, time, factor(status)) ~ 1, data, weights = weight, id = seq_len(n))
  single <- survfit(Surv(entry, time, event) ~ stratum, data, weights = weight)
  pooled <- survfit(Surv(entry, time, event) ~ 1, data, weights = weight)
  list(states = summary(fit, times = times)$pstate,
       stratum_survival = matrix(summary(single, times = times)$surv, 3, byrow = TRUE),
       cumulative_hazard = summary(pooled, times = times)$cumhaz)
}

# survreg's interval for the standardised error term, by the delta method.
fit_aft <- function(family) {
  fit <- survreg(Surv(time, event) ~ age + sex + marker, data, dist = family)
  get_survival <- function(sign) t(sapply(1:3, function(i) sapply(times, function(time) {
    error <- (log(time) - sum(c(1, x[i, ]) * coef(fit))) / fit$scale
    gradient <- c(-c(1, x[i, ]) / fit$scale, -error)
    hazard <- if (family == "weibull") exp(error) else -pnorm(-error, log.p = TRUE)
    slope <- if (family == "weibull") exp(error) else dnorm(error) / pnorm(-error)
    margin <- qnorm(0.975) * sqrt(c(gradient %*% vcov(fit) %*% gradient)) * slope / hazard
    exp(-hazard * exp(sign * margin))
  })))
  list(low = get_survival(1), high = get_survival(-1))
}

# A natural spline spans the same space as a restricted cubic spline with the same knots.
fit_clinical <- function() {
  rows <- transform(data, stage = relevel(factor(stage), "II"), log_marker = log2(marker))
  rows$spline <- splines::ns(data$age, knots = c(55, 65), Boundary.knots = c(45, 75))
  fit_terms <- function(...) {
    coxph(reformulate(c(...), "Surv(time, event)"), rows, control = control, model = TRUE)
  }
  terms <- c("spline", "stage", "log_marker", "sex", "log_marker:sex")
  fit <- fit_terms(terms)
  wald_p <- sapply(fit$assign, function(j) {
    pchisq(coef(fit)[j] %*% solve(fit$var[j, j], coef(fit)[j]), length(j), lower.tail = FALSE)
  })
  test_removal <- function(removed) anova(fit_terms(setdiff(terms, removed)), fit)[2, 4]
  get_interval <- function(fit) unname(summary(fit)$conf.int[, c(1, 3, 4), drop = FALSE])
  list(
    ratios = get_interval(fit)[-(1:3), ], wald_p = unname(wald_p),
    likelihood_ratio_p = sapply(terms[c(1, 2, 5)], test_removal, USE.NAMES = FALSE),
    hazards_p = unname(cox.zph(fit)$table[, "p"]),
    univariable = do.call(rbind, lapply(terms[2:4], function(term) get_interval(fit_terms(term)))),
    nested_p = anova(fit_terms("age", "sex"), fit)[2, 4]
  )
}

feature_sets <- list(character(), "entry", "stratum", "weight", c("entry", "patient"),
                     c("entry", "stratum", "weight"), c("entry", "stratum", "weight", "patient"))
jsonlite::write_json(
  list(
    data = data, times = times, start_time = start_time + 0.5,
    cox = c(lapply(feature_sets, fit_cox, "efron"), lapply(feature_sets[6], fit_cox, "breslow")),
    penalised = c(lapply(feature_sets[c(2:4, 6)], fit_penalised, 1),
                  lapply(feature_sets[6], fit_penalised, 0)),
    fine_gray = lapply(1:3, fit_crr), truncated_fine_gray = fit_truncated_fine_gray(),
    curves = estimate_curves(), clinical = fit_clinical(),
    accelerated = sapply(c("weibull", "lognormal"), fit_aft, simplify = FALSE)
  ),
  commandArgs(TRUE)[1], digits = 12, auto_unbox = TRUE, dataframe = "columns"
)
