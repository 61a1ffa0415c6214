# The posterior of the last 50 rows' mean log time, given the rest.
paths <- commandArgs(TRUE)
cohort <- read.csv(paths[1])
train <- seq_len(nrow(cohort) - 50)
x <- as.matrix(cohort[, -(1:2)])
y <- log(cohort$time[train])
set.seed(1)
fit <- dbarts::bart(
  x[train, ], y, x[-train, ], ntree = 40, sigest = sd(y), usequants = TRUE, nskip = 5000,
  ndpost = 40000, keepevery = 20, nchain = 4, keeptrainfits = FALSE, verbose = FALSE
)
jsonlite::write_json(list(
  dbarts = as.character(packageVersion("dbarts")), mean = colMeans(fit$yhat.test),
  sd = apply(fit$yhat.test, 2, sd), sigma = mean(fit$sigma)
), paths[2], auto_unbox = TRUE, digits = 5)
