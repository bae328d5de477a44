"""Decision trees: one grower for single trees, forests, bagging and boosting."""
