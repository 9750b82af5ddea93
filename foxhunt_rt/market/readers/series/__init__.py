"""From the rows of all tables to one checked series of bars."""
