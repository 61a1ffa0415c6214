# Time one coxph.fit call per gene, avoiding the overhead of coxph's formula interface.

library(survival)
table <- read.csv(file.path(commandArgs(TRUE)[1], "nki.csv"), colClasses = "numeric")
x <- as.matrix(table[, -(1:2)])
y <- Surv(table$time, table$event)
control <- coxph.control()

screen_genes <- function() {
  vapply(seq_len(ncol(x)), function(j) {
    fit <- coxph.fit(x[, j, drop = FALSE], y, NULL, NULL, NULL, control, NULL, "efron", NULL,
                     resid = FALSE)
    2 * diff(fit$loglik)
  }, 0)
}

first_call_seconds <- system.time(screen_genes())[["elapsed"]]
seconds <- system.time(likelihood_ratios <- screen_genes())[["elapsed"]]
cat(jsonlite::toJSON(list(first_call_seconds = first_call_seconds, seconds = seconds,
                          accuracy = mean(likelihood_ratios)),
                     auto_unbox = TRUE, digits = NA), "\n")
