# Time randomForestSRC with rsf's settings: bootstrap samples, sqrt(p) candidate columns, 10 random
# cutpoints, and at least 30 rows to split a node. Out-of-bag error, which rsf does not compute, is
# disabled. Arguments: data directory, tree count.
suppressMessages({
  library(survival)
  library(randomForestSRC)
})
options(rf.cores = 1, mc.cores = 1)
set.seed(1)

arguments <- commandArgs(TRUE)
train <- read.csv(file.path(arguments[1], "train.csv"))
test <- read.csv(file.path(arguments[1], "test.csv"))

seconds <- system.time({
  fit <- rfsrc(
    Surv(time, event) ~ ., train,
    ntree = as.integer(arguments[2]), samptype = "swr", nsplit = 10, nodesize = 15,
    perf.type = "none", use.uno = FALSE
  )
  risk <- predict(fit, test[-(1:2)])$predicted
})[["elapsed"]]

accuracy <- concordance(Surv(test$time, test$event) ~ risk, reverse = TRUE)$concordance
cat(jsonlite::toJSON(list(seconds = seconds, accuracy = accuracy), auto_unbox = TRUE), "\n")
