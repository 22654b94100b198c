# Writes strength.json: fpc's prediction strength for Ward's method, with the halves that it drew.
library(fpc)
set.seed(1)
cases <- scale(USArrests)
runs <- lapply(2:4, function(k) {
  halves <- list()
  noting <- function(data, k, ...) {
    halves[[length(halves) + 1]] <<- match(rownames(data), rownames(cases)) - 1
    hclustCBI(data, k, method = "ward.D2", scaling = FALSE)
  }
  made <- prediction.strength(cases, k, k, M = 1, clustermethod = noting, classification = "centroid")
  list(k = k, halves = halves, strength = made$predcorr[[k]])
})
jsonlite::write_json(
  list(source = paste("fpc", packageVersion("fpc")), cases = unname(cases[, ]), runs = runs),
  "strength.json", auto_unbox = TRUE, digits = 9
)
