# Time Harrell's C, without its standard error. Argument: data directory.

library(survival)
test <- read.csv(file.path(commandArgs(TRUE)[1], "test.csv"))
outcome <- Surv(test$time, test$event)
seconds <- system.time({
  fit <- concordancefit(outcome, test$x0, reverse = TRUE, std.err = FALSE, timefix = FALSE)
})[["elapsed"]]
cat(sprintf('{"seconds": %f, "accuracy": %f}\n', seconds, fit$concordance))
