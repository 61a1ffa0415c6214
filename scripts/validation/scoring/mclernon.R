# Write the cohorts of McLernon et al. (2023) from the survival package's `rotterdam` and `gbsg`.
# Rscript scripts/validation/scoring/mclernon.R tests/integration/mclernon/cohorts.csv.gz
library(survival)

recode_cohort <- function(cohort, split, days, status, size) {
  data.frame(
    id = paste0(split, cohort$pid), split,
    years = round(pmin(days / 365.25, 5), 5), status = status * (days / 365.25 <= 5),
    size, grade = ifelse(cohort$grade == 3, "3", "1-2"),
    nodes = pmin(cohort$nodes, 19), pgr = pmin(cohort$pgr, 1360)
  )
}

# A death after the last recurrence-free visit is an event at the time of death.
days <- with(rotterdam, ifelse(recur == 0 & death == 1, dtime, rtime))
cohorts <- rbind(
  recode_cohort(rotterdam, "train", days, pmax(rotterdam$recur, rotterdam$death), rotterdam$size),
  recode_cohort(gbsg, "test", gbsg$rfstime, gbsg$status,
                cut(gbsg$size, c(0, 20, 50, Inf), levels(rotterdam$size)))
)
write.csv(cohorts, gzfile(commandArgs(trailingOnly = TRUE)[1]), row.names = FALSE, quote = FALSE)
