"""The folder of a run, a backtest or a study: writing it, reading it back and resuming it."""
