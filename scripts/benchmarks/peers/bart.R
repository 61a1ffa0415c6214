# Time dbarts on log times, or BART::abart on censored times.
# Arguments: data directory, sampler (dbarts or abart), tree count, sweep count, chain count.
arguments <- commandArgs(TRUE)
read_data <- function(name) read.csv(file.path(arguments[1], name))
train <- read_data("train.csv")
test <- read_data("test.csv")
x <- as.matrix(train[, -(1:2)])
test_x <- as.matrix(test[, -(1:2)])
tree_count <- as.integer(arguments[3])
draw_count <- as.integer(arguments[4]) %/% 2L
chain_count <- as.integer(arguments[5])
y <- log(train$time)
invisible(loadNamespace(if (arguments[2] == "dbarts") "dbarts" else "BART"))

run_chain <- function(seed) {
  set.seed(seed)
  if (arguments[2] == "dbarts") {
    return(dbarts::bart(
      x, y, test_x, ntree = tree_count, sigest = sd(y), nskip = draw_count, ndpost = draw_count,
      keepevery = draw_count %/% 500L, keeptrainfits = FALSE, verbose = FALSE
    )$yhat.test)
  }
  # abart fails when thinning is enabled, so the draws are thinned afterwards.
  capture.output(fit <- BART::abart(
    x, train$time, train$event, test_x, K = 1, ntree = tree_count, sigest = sd(y), nskip = draw_count,
    ndpost = draw_count
  ))
  fit$yhat.test[seq_len(500) * (draw_count %/% 500L), ]
}
seconds <- system.time(draws <- do.call(rbind, lapply(seq_len(chain_count), run_chain)))[["elapsed"]]
accuracy <- survival::concordance(survival::Surv(test$time, test$event) ~ colMeans(draws))
result <- list(seconds = seconds, accuracy = accuracy$concordance)
if (chain_count > 1) {
  result$draws <- "draws.csv"
  write.table(draws, file.path(arguments[1], result$draws), sep = ",", row.names = FALSE, col.names = FALSE)
}
cat(jsonlite::toJSON(result, auto_unbox = TRUE), "\n")
