# Time glmnet's cross-validated Cox model. Arguments: data directory, path name.

suppressPackageStartupMessages({
  library(survival)
  library(glmnet)
})
arguments <- commandArgs(TRUE)
read_data <- function(name) as.matrix(read.csv(file.path(arguments[1], name)))
train <- read_data("train.csv")
test <- read_data("test.csv")
path <- list(
  lasso = list(alpha = 1, nlambda = 16, lambda.min.ratio = 0.25),
  ridge = list(alpha = 0, nlambda = 12, lambda.min.ratio = 0.01),
  `default-lasso` = list(alpha = 1, nlambda = 100, lambda.min.ratio = 1e-4),
  `default-ridge` = list(alpha = 0, nlambda = 100, lambda.min.ratio = 1e-4)
)[[arguments[2]]]

set.seed(0)
seconds <- system.time({
  fit <- cv.glmnet(train[, -(1:2)], Surv(train[, 1], train[, 2]), family = "cox", nfolds = 10,
                   cox.ties = "efron", alpha = path$alpha, nlambda = path$nlambda,
                   lambda.min.ratio = path$lambda.min.ratio)
  risk <- predict(fit, test[, -(1:2)], s = "lambda.min")[, 1]
})[["elapsed"]]
accuracy <- concordance(Surv(test[, 1], test[, 2]) ~ risk, reverse = TRUE)$concordance
cat(sprintf('{"seconds": %f, "accuracy": %f}\n', seconds, accuracy))
