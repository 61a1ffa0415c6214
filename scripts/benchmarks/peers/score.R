# Time AUC, Brier score and IPA with standard errors, and the calibration data, for two models.
# Arguments: data directory, then the horizons.

suppressPackageStartupMessages({library(survival); library(riskRegression)})
test <- read.csv(file.path(commandArgs(TRUE)[1], "test.csv"))
times <- as.numeric(commandArgs(TRUE)[-1])
risks <- lapply(test[c("x0", "x1")], function(risk) 1 - exp(-outer(exp(risk), times)))
seconds <- system.time({
  scores <- Score(risks, Surv(time, event) ~ 1, data = test, times = times,
                  summary = "ipa", plots = "calibration")
})[["elapsed"]]
cat(sprintf('{"seconds": %f, "accuracy": %f}\n', seconds, scores$AUC$score$AUC[1]))
