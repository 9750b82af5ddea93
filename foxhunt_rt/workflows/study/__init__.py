"""Arms x seeds x folds, and whether the arms differ by more than luck."""
