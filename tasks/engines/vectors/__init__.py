"""The vector code that the kernels are made of, and the tiles of cases that it works on."""
