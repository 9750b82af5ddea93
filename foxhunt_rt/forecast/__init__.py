"""What the features foretell of returns."""
