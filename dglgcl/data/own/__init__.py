"""Users' own files: edge lists, matrices, and tables of features, labels and splits that are joined by id."""
