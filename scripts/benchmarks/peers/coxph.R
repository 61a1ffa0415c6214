# Time survival's Cox fitter without its formula interface. Argument: data directory.

library(survival)
read_data <- function(name) as.matrix(read.csv(file.path(commandArgs(TRUE)[1], name)))
train <- read_data("train.csv")
test <- read_data("test.csv")
x <- train[, -(1:2)]
y <- Surv(train[, 1], train[, 2])

seconds <- system.time({
  fit <- coxph.fit(x, y, strata = NULL, offset = NULL, init = NULL, control = coxph.control(),
                   weights = NULL, method = "efron", rownames = NULL, resid = FALSE)
  risk <- test[, -(1:2)] %*% fit$coefficients
})[["elapsed"]]
accuracy <- concordance(Surv(test[, 1], test[, 2]) ~ risk, reverse = TRUE)$concordance
cat(sprintf('{"seconds": %f, "accuracy": %f}\n', seconds, accuracy))
