"""Bars round the clock, across both of New York's clock changes, for the rules of the market."""

import numpy as np
import pandas as pd

from support.portfolios import wandering

NEW_YORK = "America/New_York"
REGULAR = f"09:30-16:00 {NEW_YORK}"
OVERNIGHT = f"18:00-17:00 {NEW_YORK}"


def round_the_clock(start="2024-03-06", days=8, step="30min", seed=0):
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step, tz="UTC")
    return wandering(seed, 0.002, times[:-1].rename("time"))


def wall_clock(times):
    return np.array(pd.DatetimeIndex(times).tz_convert(NEW_YORK).strftime("%H:%M"))


def in_regular_hours(times):
    return (wall_clock(times) >= "09:30") & (wall_clock(times) < "16:00")


def halted(frame, rows):
    frame = frame.copy()
    frame.iloc[rows, :4], frame.iloc[rows, 4] = frame["close"].iloc[rows.start - 1], 0
    return frame


def rates_for(frame, seed=0):
    """Every eight hours, and some a little late."""
    rng, first, last = np.random.default_rng(seed), *frame.index[[0, -1]]
    stamps = pd.date_range(first.floor("8h"), last.ceil("8h") + pd.Timedelta(days=1), freq="8h")
    late = pd.to_timedelta(rng.integers(0, 48, len(stamps)), "ms")
    return pd.Series(rng.normal(1e-4, 2e-4, len(stamps)).round(8), stamps + late)
