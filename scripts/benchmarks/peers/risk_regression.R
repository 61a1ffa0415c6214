# Time 5-fold CSC with Score's AUC, Brier score and intervals at 30 times, then a final fit.
# Argument: data directory.

suppressPackageStartupMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
set.seed(0)
seconds <- system.time({
  cohort <- read.csv(file.path(commandArgs(TRUE)[1], "cohort.csv"))
  formula <- reformulate(grep("^x", names(cohort), value = TRUE), quote(Hist(time, status)))
  times <- sort(c(5, seq(0.2, quantile(cohort$time, 0.9), length.out = 29)))
  fold <- sample(rep_len(1:5, nrow(cohort)))
  auc <- sapply(1:5, function(index) {
    test <- cohort[fold == index, ]
    risk <- predictRisk(CSC(formula, cohort[fold != index, ]), test, times, cause = 1)
    scores <- Score(list(cox = risk), Hist(time, status) ~ 1, test, times = times, cause = 1,
                    summary = "ibs", se.fit = TRUE)$AUC$score
    scores$AUC[scores$times == 5]
  })
  CSC(formula, cohort)
})[["elapsed"]]
cat(sprintf('{"seconds": %f, "accuracy": %f}\n', seconds, mean(auc)))
