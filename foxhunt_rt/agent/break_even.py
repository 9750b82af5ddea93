"""Trades that broke even, which rounding would otherwise call wins or losses."""

import numpy as np

_ROUNDING = 1e-12  # of a position's value: far above float64's error, and far below any tick


def zero_break_evens(trades: np.ndarray, size: float | np.ndarray) -> np.ndarray:
    """A copy of the TRADEs in which each PnL within rounding of zero is exactly zero."""
    snapped = trades.copy()
    rounding = _ROUNDING * np.abs(trades["entry_price"]) * size
    for name in ("gross_pnl", "pnl"):
        snapped[name][np.abs(trades[name]) <= rounding] = 0
    return snapped
