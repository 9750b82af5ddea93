"""The figures of a study's arms, and whether they differ by more than luck."""
