"""Private: from a study to a graph, and from a store to what people read."""
