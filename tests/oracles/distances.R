# Writes distances.json: clusterboot on a dist object, with the samples that it drew.
library(fpc)
d <- dist(scale(USArrests), "manhattan")
runs <- lapply(list(
  list(name = "average", method = disthclustCBI, more = list(k = 4, method = "average", cut = "number")),
  list(name = "pam", method = claraCBI, more = list(k = 3, usepam = TRUE))
), function(each) {
  drawn <- list()
  objective <- c()
  noting <- function(data, ...) {
    drawn[[length(drawn) + 1]] <<- match(rownames(as.matrix(data)), rownames(USArrests)) - 1
    fit <- do.call(each$method, c(list(as.dist(data)), each$more))
    objective <<- c(objective, unname(fit$result$objective["swap"]))
    fit
  }
  made <- clusterboot(d, B = 25, distances = TRUE, clustermethod = noting, seed = 1, count = FALSE)
  list(
    method = each$name, reference = made$partition - 1, drawn = drawn[-1], objective = objective[-1],
    jaccard = t(made$bootresult), mean = made$bootmean
  )
})
jsonlite::write_json(
  list(source = paste("fpc", packageVersion("fpc")), distances = as.vector(d), runs = runs),
  "distances.json", digits = NA, auto_unbox = TRUE
)
