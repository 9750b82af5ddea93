"""Folds, baselines, figures, statistics and warnings: arrays in, figures out."""
