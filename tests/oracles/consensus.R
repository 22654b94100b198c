# Writes consensus.json: ConsensusClusterPlus on the subsamples that the file already lists, which
# are those of jostle.Subsample(0.8) with seed 0.
library(ConsensusClusterPlus)
drawn <- jsonlite::fromJSON("consensus.json")$drawn
cases <- scale(USArrests)
turn <- 0
assignInNamespace("sampleCols", function(...) {
  turn <<- turn + 1
  list(submat = NA, subrows = NA, subcols = drawn[turn, ] + 1)
}, "ConsensusClusterPlus")
pdf(NULL)
made <- ConsensusClusterPlus(t(cases), maxK = 4, reps = nrow(drawn), distance = "euclidean")
means <- calcICL(made)

# The package only draws its curves, so note what it draws.
curves <- list()
drawing <- ConsensusClusterPlus:::CDF
environment(drawing) <- list2env(parent = environment(drawing), list(
  lines = function(x, y, ...) curves[[length(curves) + 1]] <<- y,
  plot = function(x, y = NULL, ...) delta <<- y,
  legend = function(...) NULL
))
drawing(c(list(0), lapply(made[-1], `[[`, "ml")))

by_k <- lapply(2:4, function(k) {
  items <- means$itemConsensus[means$itemConsensus$k == k, ]
  list(
    k = k, matrix = round(made[[k]]$consensusMatrix, 6), class = unname(made[[k]]$consensusClass) - 1,
    cdf = curves[[k - 1]], delta_area = delta[k - 1],
    cluster_consensus = means$clusterConsensus[means$clusterConsensus[, "k"] == k, "clusterConsensus"],
    item_consensus = unname(tapply(items$itemConsensus, items[c("item", "cluster")], c)[rownames(cases), ])
  )
})
jsonlite::write_json(list(
  source = paste("ConsensusClusterPlus", packageVersion("ConsensusClusterPlus")),
  cases = unname(cases[, ]), drawn = drawn, by_k = by_k
), "consensus.json", auto_unbox = TRUE, digits = 9)
