"""The compiled algorithms, each of which runs all the starts of one sample.

Cases lie in tiles of 128, feature by feature, so that one vector instruction handles several cases.
Each tile goes through the E-step and the M-step while it is in cache, with blocks of running sums
held in registers. Cases are grouped by starting label, and a component skips the M-step on tiles
where all its posteriors are below 1e-16. Every distance and moment is taken about the component's
own mean, which keeps fits accurate far from the origin.

The vector code is written for LLVM through numba, at the width of the processor and without
fast-math, so results do not depend on threads or on memory alignment. Kernels release the GIL, and
one call fits all the starts of a sample. They are compiled on first use and cached. `python -m
benchmarks --only kernels` gives the EM kernel's rate as a share of dgemm's.
"""
