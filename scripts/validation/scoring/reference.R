# Reference values from survival and riskRegression. Run by reference.py: Rscript reference.R IN OUT
suppressMessages({library(survival); library(riskRegression); library(jsonlite)})
paths <- commandArgs(trailingOnly = TRUE)

compute_reference_values <- function(case) {
  d <- data.frame(case[c("time", "event", "risk", "arm", "weight", "followed")])
  times <- case$times
  until <- max(times)
  survival <- exp(-outer(exp(d$risk), times / 10))
  outcome <- Surv(d$time, d$event)

  harrell <- concordance(outcome ~ d$risk, reverse = TRUE)
  uno <- concordance(outcome ~ d$risk, reverse = TRUE, timewt = "n/G2", ymax = until)
  scores <- Score(list(model = 1 - survival), Surv(time, event) ~ 1, data = d, times = times,
                  null.model = FALSE, cens.model = "km")
  cox <- coxph(outcome ~ d$risk)

  horizon <- times[2]
  truncated <- Surv(pmin(d$time, horizon), d$event * (d$time <= horizon))
  slope <- coxph(truncated ~ log(-log(survival[, 2])), robust = TRUE)
  curve <- summary(survfit(outcome ~ 1), times = horizon)

  d$id <- seq_len(nrow(d))
  log_rank <- coxph(outcome ~ followed, d, weights = weight, cluster = id, ties = "breslow")
  groups <- survfit(outcome ~ followed, d, weights = weight)
  arms <- survfit(outcome ~ arm, d, weights = weight, id = id, robust = TRUE)

  list(
    c_index = harrell$concordance, c_index_se = sqrt(harrell$var), uno_c = uno$concordance,
    brier = scores$Brier$score$Brier, brier_se = scores$Brier$score$se,
    auc = scores$AUC$score$AUC, auc_se = scores$AUC$score$se,
    r2 = 1 - exp(-2 * diff(cox$loglik) / nrow(d)),
    slope = unname(coef(slope)), slope_se = sqrt(c(slope$var)),
    survival = curve$surv, survival_se = curve$std.err,
    log_rank_chi2 = c(log_rank$rscore), medians = unname(summary(groups)$table[, "median"]),
    restricted_means = unname(summary(arms, rmean = until)$table[, "rmean"])
  )
}

results <- lapply(fromJSON(paths[1]), compute_reference_values)
results$versions <- lapply(c(survival = "survival", riskRegression = "riskRegression"),
                         function(name) as.character(packageVersion(name)))
write_json(results, paths[2], digits = NA, auto_unbox = TRUE)
