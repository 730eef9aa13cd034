"""imbalanced-learn samplers. Each decides how many rows of which class it wants."""
