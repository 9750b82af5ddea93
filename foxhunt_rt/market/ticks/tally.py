"""Tallies: what a run of consecutive ticks adds up to.

A tally is a DataFrame with a row for each run. One tick is a run, and neighbouring runs of one
contract in one bar combine into a longer one. That is associative, so ticks can be tallied in any
chunks and files, and only the bars need be kept.

| Columns | Meaning |
|---|---|
| `contract`, `start` | whose ticks they are, and the start of their bar |
| `first`, `last`, `count` | the times of the run's ends, and its ticks |
| `open`, `high`, `low`, `close` | of trade prices, or of mid prices |
| `volume`, `signed`, `sided` | of trades: all, bought less sold, and the count with a known side |
| `first_bid`, ..., `last_ask_size` | of quotes: the top of the book at the run's ends |
| `imbalance` | of quotes: the order flow between them, without that into the first |
"""

import numpy as np
import pandas as pd

from foxhunt_rt.market.bars import Floats

KEY = ["contract", "start"]
QUOTE = ("bid", "ask", "bid_size", "ask_size")

_OPENING = ("first", "open", *(f"first_{role}" for role in QUOTE))
_CLOSING = ("last", "close", *(f"last_{role}" for role in QUOTE))
_EXTREMES = {"high": np.maximum, "low": np.minimum}


def condense(runs: pd.DataFrame) -> pd.DataFrame:
    """One row a contract and bar, in that order. Of runs at one time, the earlier row is first."""
    runs = _ordered(runs, "first")
    contract, start = (runs[name].to_numpy() for name in KEY)
    is_head = np.append(True, (np.diff(contract) != 0) | (np.diff(start) != 0))
    if "imbalance" in runs:
        runs = runs.assign(imbalance=runs["imbalance"] + flow_into(runs) * ~is_head)
    heads = np.flatnonzero(is_head)
    tails = np.append(heads[1:], len(runs)) - 1
    by_end = _ordered(runs, "last")  # trades may come in any order, so their runs can interleave

    def combined(name: str) -> np.ndarray:
        if name in _CLOSING:
            return np.asarray(by_end[name].to_numpy()[tails])
        if name in _OPENING or name in KEY:
            return np.asarray(runs[name].to_numpy()[heads])
        return np.asarray(_EXTREMES.get(name, np.add).reduceat(runs[name].to_numpy(), heads))

    return pd.DataFrame({name: combined(name) for name in runs}, copy=False)


def flow_into(runs: pd.DataFrame) -> Floats:
    """The order flow from each run's previous quote to its first, or 0 for a contract's first.

    This is e_n of Cont, Kukanov and Stoikov (2014): a better price adds its whole queue, a worse
    one removes the old queue, and the same price adds the change in size.
    """
    bid, ask, bid_size, ask_size = (runs[f"first_{role}"].to_numpy()[1:] for role in QUOTE)
    old_bid, old_ask, old_bid_size, old_ask_size = (
        runs[f"last_{role}"].to_numpy()[:-1] for role in QUOTE
    )
    demand = bid_size * (bid >= old_bid) - old_bid_size * (bid <= old_bid)
    supply = ask_size * (ask <= old_ask) - old_ask_size * (ask >= old_ask)
    return np.append(0.0, (demand - supply) * (np.diff(runs["contract"].to_numpy()) == 0))


def _ordered(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    if runs["contract"].is_monotonic_increasing and runs[by].is_monotonic_increasing:
        return runs
    return runs.take(np.lexsort((runs[by], runs["contract"])))
