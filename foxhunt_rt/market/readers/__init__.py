"""From files and DataFrames to typed rows. `market.load` puts the steps together."""
