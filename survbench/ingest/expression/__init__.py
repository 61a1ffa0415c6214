"""Expression matrices: their orientation, gene names, scale, and join to the patients."""
