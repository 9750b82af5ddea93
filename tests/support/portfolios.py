"""Daily bars of instruments whose calendars differ, as the DataFrames that a user would give."""

import numpy as np
import pandas as pd

DAYS = pd.bdate_range("2001-01-01", periods=900, tz="UTC", name="time")
TEST_START = "2003-09-01"  # the 695th day


def daily(returns, days=DAYS, price=100.0, seed=0):
    """A third of each return comes in the gap before the open."""
    rng, close = np.random.default_rng(seed), price * np.cumprod(1 + returns)
    opens = np.append(price, close[:-1]) * (1 + returns / 3)
    wicks = 1 + np.abs(returns).mean() * rng.random((2, len(close)))
    return pd.DataFrame(
        {
            "open": opens,
            "high": np.maximum(opens, close) * wicks[0],
            "low": np.minimum(opens, close) / wicks[1],
            "close": close,
            "volume": rng.lognormal(8, 0.3, len(close)),
        },
        days,
    )


def wandering(seed, sigma=0.01, days=DAYS, price=100.0):
    return daily(np.random.default_rng(seed).normal(0, sigma, len(days)), days, price, seed)


def universe(seed=0):
    """One keeps holidays and halts, one lists in the tests, and one ends in them."""
    open_days = np.arange(len(DAYS)) % 23 != 5
    open_days[760:780] = False
    return {
        "CALM": wandering(seed, 0.003),
        "ENDS": wandering(seed + 1, 0.01, DAYS[:830], price=3.0),
        "HALTS": wandering(seed + 2, 0.02, DAYS[open_days], price=4000.0),
        "LATE": wandering(seed + 3, 0.015, DAYS[730:]),
    }


def targets_for(frames, seed=0):
    """Runs of any real number, with some days out."""
    rng = np.random.default_rng(seed)

    def runs(days):
        values = rng.uniform(-1.5, 1.5, len(days)) * (rng.random(len(days)) > 0.2)
        return pd.Series(values.repeat(7)[: len(days)], days)

    return pd.DataFrame({name: runs(frame.index) for name, frame in frames.items()})


def with_other_future(frame, time, seed):
    """The same rows before `time`, and other values from there on."""
    other = wandering(seed, 0.04, frame.index, frame["close"].iloc[-1])
    return pd.concat([frame[frame.index < time], other[other.index >= time]])


def wide(bars, column):
    return bars.pivot(index="time", columns="symbol", values=column).rename(columns=str)
