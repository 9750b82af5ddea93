"""Trades and quotes to bars, in memory that follows the number of bars."""
