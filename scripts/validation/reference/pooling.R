# Stores estimates from five simulated imputations, pooled by mice and mitml.
#
#   Rscript scripts/validation/reference/pooling.R tests/stats/pooling.json

set.seed(3)
estimates <- matrix(round(rnorm(15, c(0.4, -0.2, 0.1), 0.08), 3), 3)
covariances <- replicate(5, round(crossprod(matrix(rnorm(60), 20)) / 600, 4))
statistics <- round(rchisq(5, 3, 5), 2)

pool_scalar <- function(j) {
  pooled <- mice::pool.scalar(estimates[j, ], covariances[j, j, ], n = 41, k = 1)
  error <- sqrt(pooled$t)
  c(pooled$qbar, error, qt(0.975, pooled$df) * error, 2 * pt(-abs(pooled$qbar) / error, pooled$df))
}
pool_wald <- function(count) {
  names <- c("a", "b")
  test <- mitml::testConstraints(
    qhat = matrix(estimates[1:2, 1:count], 2, dimnames = list(names, NULL)),
    uhat = array(covariances[1:2, 1:2, 1:count], c(2, 2, count), list(names, names, NULL)),
    constraints = names, method = "D1"
  )
  unname(test$test[, 4])
}
d2 <- mitml:::.D2(statistics, 3)

jsonlite::write_json(
  list(estimates = t(estimates), covariances = aperm(covariances, c(3, 1, 2)),
       statistics = statistics, pooled = sapply(1:3, pool_scalar),
       wald_p = sapply(c(3, 5), pool_wald), chi_square_p = pf(d2$F, 3, d2$v, lower.tail = FALSE)),
  commandArgs(TRUE)[1], digits = 12, auto_unbox = TRUE
)
