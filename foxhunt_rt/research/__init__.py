"""Folds, metrics and whole runs: from bars and settings to figures and files."""
