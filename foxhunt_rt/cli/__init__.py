"""The `foxhunt-rt` command: `main` declares it, and each subcommand has a module."""
