"""Paper trading: a backtest that is fed one bar at a time, and survives being stopped."""
