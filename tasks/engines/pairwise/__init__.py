"""Methods that go by the distances between cases: medoids, trees and neighbour graphs."""
