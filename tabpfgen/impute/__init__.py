"""Models of each cell given the rest of its row, on matrices of floats with gaps."""
