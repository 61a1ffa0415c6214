# Score the R forests on one cohort's splits and print JSON. compare.py writes the input files.
# Each package keeps its defaults, except that randomForestSRC draws bootstrap samples.
suppressMessages({
  library(survival)
  library(randomForestSRC)
  library(ipred)
  library(party)
})
options(rf.cores = 1)
set.seed(1)

directory <- commandArgs(TRUE)[1]
cohort <- read.csv(file.path(directory, "cohort.csv"), colClasses = "numeric")
held_out <- as.matrix(read.table(file.path(directory, "test.txt"))) == 1
median_time <- median(cohort$time[cohort$event == 1])

evaluate_survival <- function(time, survival, horizon) {
  c(1, survival)[findInterval(horizon, time) + 1]
}

# ipred and party return only curves. The risk is derived from them as in survbench.
predict_from_curves <- function(curves, train) {
  event_times <- unique(train$time[train$event == 1])
  list(
    risk = sapply(curves, function(km) 1 - mean(evaluate_survival(km$time, km$surv, event_times))),
    survival = sapply(curves, function(km) evaluate_survival(km$time, km$surv, median_time))
  )
}

predictors <- list(
  rsf = function(train, test) {
    fit <- rfsrc(Surv(time, event) ~ ., train, samptype = "swr", ntime = 0, perf.type = "none")
    prediction <- predict(fit, test[-(1:2)])
    hazard <- prediction$chf[, findInterval(median_time, prediction$time.interest)]
    list(risk = prediction$predicted, survival = exp(-hazard))
  },
  bagging = function(train, test) {
    predict_from_curves(predict(bagging(Surv(time, event) ~ ., train), test), train)
  },
  cforest = function(train, test) {
    fit <- cforest(Surv(time, event) ~ ., train, controls = cforest_unbiased())
    predict_from_curves(treeresponse(fit, newdata = test), train)
  }
)

score_model <- function(predictor) {
  splits <- apply(held_out, 1, function(rows) {
    prediction <- predictor(cohort[!rows, ], cohort[rows, ])
    outcome <- Surv(cohort$time[rows], cohort$event[rows])
    c_index <- concordance(outcome ~ prediction$risk, reverse = TRUE)$concordance
    list(c = c_index, survival = prediction$survival)
  })
  list(c = sapply(splits, `[[`, "c"), survival = unname(splits[[1]]$survival))
}
results <- lapply(predictors, score_model)

# With only 25 trees, C varies by 0.01 between runs on a small cohort, so average five runs.
if (nrow(cohort) < 400) {
  extra_runs <- replicate(4, score_model(predictors$bagging)$c)
  results$bagging$c <- rowMeans(cbind(results$bagging$c, extra_runs))
}

versions <- sapply(c("randomForestSRC", "ipred", "party"), packageDescription, fields = "Version")
cat(jsonlite::toJSON(c(results, list(versions = as.list(versions))), digits = 4, auto_unbox = TRUE))
