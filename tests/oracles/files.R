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

# Frames that R reads and writes without complaint.
plain <- function() data.frame(a = c(0.5, 2.5, 9, 4), b = c(3, 1.5, 8, 2))
saveRDS(cbind(plain(), plain()), "twice.rds")
odd <- plain()
odd$z <- scale(odd$a)
odd$m <- cbind(x = c(1.5, 2, 3, 7), y = c(4, 5.5, 6, 1))
odd$f <- addNA(factor(c("x", "y", NA, "x")))
odd$q <- labelled_spss(c(1.5, 99, 2.5, -7), c(refused = 99), na_values = 99, na_range = c(-9, -1))
odd$sex <- labelled(c(1, 2, 2, 9), c(woman = 1, man = 2, "No answer" = 9))
odd$l <- list(1, "a", 2:3, NULL)
saveRDS(odd, "odd.rds")
frame <- plain()
helper <- function(x) x + 1
crossed <- table(frame$a > 1, frame$b > 2)
save(frame, helper, crossed, file = "workspace.RData")
setClass("ExpressionSet", representation(assayData = "environment"))
saveRDS(new("ExpressionSet"), "eset.rds")
