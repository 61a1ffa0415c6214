# Time CoxBoost with a cross-validated step count. Argument: data directory.

suppressPackageStartupMessages(library(CoxBoost))
read_data <- function(name) as.matrix(read.csv(file.path(commandArgs(TRUE)[1], name)))
train <- read_data("train.csv")
test <- read_data("test.csv")
x <- train[, -(1:2)]
# Set `penalty` explicitly: the default is NA inside version 1.4's cross-validation.
penalty <- 9 * sum(train[, 2])

set.seed(0)
seconds <- system.time({
  cv_result <- cv.CoxBoost(train[, 1], train[, 2], x, maxstepno = 100, K = 10, penalty = penalty)
  fit <- CoxBoost(train[, 1], train[, 2], x, stepno = cv_result$optimal.step, penalty = penalty)
  risk <- predict(fit, test[, -(1:2)], type = "lp")[1, ]
})[["elapsed"]]
accuracy <- concordance(Surv(test[, 1], test[, 2]) ~ risk, reverse = TRUE)$concordance
cat(sprintf('{"seconds": %f, "accuracy": %f}\n', seconds, accuracy))
