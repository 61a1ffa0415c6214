# Reference values under competing risks, weights, strata and start-stop rows. Run by
# outcome_reference.py: Rscript outcome_reference.R IN OUT
suppressMessages({library(survival); library(riskRegression); library(jsonlite); library(splines)})
paths <- commandArgs(trailingOnly = TRUE)
case <- fromJSON(paths[1])
d <- data.frame(case$rows)
d$event <- as.integer(d$status == 1)
times <- case$times
probability <- case$probability
horizon <- times[2]
d$p <- probability[, 2]
d$cloglog <- log(-log(1 - d$p))
threshold <- case$threshold
knots <- quantile(d$cloglog, c(0.1, 0.5, 0.9), type = 1)
d$basis <- ns(d$cloglog, knots = knots[2], Boundary.knots = knots[-2])

summarise_concordance <- function(fit) c(fit$concordance, sqrt(fit$var))

summarise_distance <- function(observed) {
  distance <- abs(observed - d$p)
  as.list(setNames(c(mean(distance), quantile(distance, c(0.5, 0.9), type = 1)), c("ici", "e50", "e90")))
}

compute_net_benefit <- function(estimate_incidence) {
  incidence <- estimate_incidence(d[d$p >= threshold, ])
  mean(d$p >= threshold) * (incidence - (1 - incidence) * threshold / (1 - threshold))
}

score_predictions <- function(formula, ...) {
  scores <- Score(list(model = probability), formula, data = d, times = times, summary = "ipa", ...)
  brier <- scores$Brier$score[scores$Brier$score$model == "model"]
  list(auc = scores$AUC$score$AUC, auc_se = scores$AUC$score$se,
       brier = brier$Brier, brier_se = brier$se, ipa = brier$IPA)
}

fit_pseudo_values <- function(design, offset = 0) {
  predict_risk <- function(beta) 1 - exp(-exp(offset + c(design %*% beta)))
  compute_loss <- function(beta) sum((d$pseudo - predict_risk(beta))^2)
  beta <- optim(rep(-0.1, ncol(design)), compute_loss, method = "BFGS",
                control = list(reltol = 1e-15, maxit = 1000, ndeps = rep(1e-6, ncol(design))))$par
  list(coefficients = beta, fitted = predict_risk(beta))
}

# Competing risks
estimate_incidence <- function(rows) {
  summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, rows), times = horizon)$pstate[2]
}
d$pseudo <- pseudo(survfit(Surv(time, factor(status, 0:2)) ~ 1, d), times = horizon)[, 2]
competing <- c(
  score_predictions(Hist(time, status) ~ 1, cause = 1),
  summarise_distance(fit_pseudo_values(cbind(1, d$basis))$fitted),
  list(
    # Wolbers's C keeps a row with a competing event in every risk set.
    c_index = summarise_concordance(
      concordance(Surv(ifelse(status == 2, 1e6, time), event) ~ risk, d, reverse = TRUE)),
    observed_expected = estimate_incidence(d) / mean(d$p),
    calibration_intercept = fit_pseudo_values(cbind(rep(1, nrow(d))), d$cloglog)$coefficients,
    calibration_slope = fit_pseudo_values(cbind(1, d$cloglog))$coefficients[2],
    net_benefit = compute_net_benefit(estimate_incidence)
  )
)

# One cause: the competing events are censored
estimate_risk <- function(rows) 1 - summary(survfit(Surv(time, event) ~ 1, rows), times = horizon)$surv
d$pseudo <- 1 - pseudo(survfit(Surv(time, event) ~ 1, d), times = horizon)
spline_fit <- coxph(Surv(time, event * (time <= horizon)) ~ basis, d)
single <- c(
  score_predictions(Surv(time, event) ~ 1),
  summarise_distance(1 - c(summary(survfit(spline_fit, d), times = horizon)$surv)),
  list(
    observed_expected = estimate_risk(d) / mean(d$p),
    calibration_intercept = fit_pseudo_values(cbind(rep(1, nrow(d))), d$cloglog)$coefficients,
    net_benefit = compute_net_benefit(estimate_risk)
  )
)

compute_r2 <- function(fit, size) 1 - exp(-2 * diff(fit$loglik) / size)
weighted_slope <- coxph(Surv(time, event * (time <= horizon)) ~ cloglog, d, weights = weight, robust = TRUE)
write_json(list(
  competing = competing,
  single = single,
  weighted = list(
    c_index = summarise_concordance(concordance(Surv(time, event) ~ risk, d, weights = weight, reverse = TRUE)),
    r2 = compute_r2(coxph(Surv(time, event) ~ risk, d, weights = weight), sum(d$weight)),
    calibration_slope = unname(c(coef(weighted_slope), sqrt(weighted_slope$var)))
  ),
  stratified = list(
    c_index = summarise_concordance(concordance(Surv(time, event) ~ risk + strata(stratum), d, reverse = TRUE)),
    r2 = compute_r2(coxph(Surv(time, event) ~ risk + strata(stratum), d), nrow(d))
  ),
  start_stop = list(
    c_index = summarise_concordance(concordance(Surv(entry, time, event) ~ risk, d, cluster = patient, reverse = TRUE))
  ),
  versions = lapply(c(survival = "survival", riskRegression = "riskRegression"),
                    function(name) as.character(packageVersion(name)))
), paths[2], digits = NA, auto_unbox = TRUE)
