# Writes the made-up tables in files/, as R and its haven package save them.
library(haven)
dir.create("files", showWarnings = FALSE)
setwd("files")

sex <- labelled(c(1, 2, 2, 1), c(woman = 1, man = 2))
mood <- labelled(c(1, 3, 5, 4), c(low = 1, high = 5))
coded <- labelled_spss(c(41.5, -9, 30, 62), c(refused = -9), na_values = -9)
tagged <- c(41.5, tagged_na("a"), 30, 62)
write_sav(data.frame(age = coded, sex, mood), "survey.sav")
write_sav(data.frame(age = coded, sex, mood), "survey.zsav", compress = "zsav")
write_dta(data.frame(age = tagged, sex, mood), "survey.dta")
write_xpt(data.frame(age = c(41.5, NA, 30, 62)), "survey.xpt")
write_sas(data.frame(age = c(41.5, NA, 30, 62)), "survey.sas7bdat")

cohort <- data.frame(
  mass = c(1.5, 2.5, 9), n = c(7L, NA, 2L), seen = as.Date("2020-01-01") + c(0, 9, 4),
  stage = ordered(c("high", "low", "high"), c("low", "high")),
  big = bit64::as.integer64("4611686018427387904") + 1:3, row.names = c("p", "q", "\u00e9")
)
counts <- matrix(c(1L, 9L, 5L, 2L), 2, dimnames = list(c("p", "q"), c("g", "h")))
saveRDS(cohort, "cohort.rds")
saveRDS(tibble::tibble(mass = cohort$mass), "tibble.rds", compress = "xz")
saveRDS(counts, "counts.rds", compress = FALSE)
saveRDS(dist(c(a = 0, b = 1, c = 3, d = 7)), "dist.rds")
save(cohort, counts, file = "both.RData")
