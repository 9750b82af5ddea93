"""How a table is stored: as delimited text, Parquet, Feather, JSON, DBN or a DataFrame."""
