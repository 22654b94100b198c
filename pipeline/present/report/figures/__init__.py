"""The figures. Each takes a canvas, asks it for axes of the size that suits, and returns them."""
