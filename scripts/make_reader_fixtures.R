# Write the .rds files of tests/io/files: Rscript scripts/make_reader_fixtures.R
labelled <- function(x, ...) structure(x, ..., class = c("haven_labelled", "vctrs_vctr", "double"))
cohort <- data.frame(
  row.names = c("P1", "P2", "P3"),
  age = c(61L, NA, 70L),
  stage = factor(c("II", NA, "I")),
  died = c(TRUE, NA, FALSE),
  start = as.Date(c("2020-01-31", NA, "2021-06-01")),
  end = as.POSIXct(c("2020-02-02 00:00", NA, "2021-06-11 00:00"), tz = "UTC"),
  time = as.difftime(c(2, NA, 1.5), units = "weeks")
)
cohort$sex <- labelled(c(1, 9, 2), labels = c(male = 1, female = 2, other = 9), na_values = 9)
saveRDS(cohort, "tests/io/files/cohort.rds")
genes <- matrix(1:6 / 2, 2, dimnames = list(c("TP53", "BCL2"), c("P1", "P2", "P3")))
saveRDS(genes, "tests/io/files/matrix.rds")
