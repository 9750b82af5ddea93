"""What a job is, and where it runs."""
