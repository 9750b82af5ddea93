"""How a search ranks its trials, and how far its choice can be believed."""
