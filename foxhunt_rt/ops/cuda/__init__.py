"""The launchers: a module an operation, named like its source in `cuda/`."""
