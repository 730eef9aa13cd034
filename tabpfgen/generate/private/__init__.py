"""The private method: smooth conditionals for each column, and a target that TabPFN helps set."""
