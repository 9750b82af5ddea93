"""MetaTrader 5's ticks, in which only the flags say what has happened.

The terminal's export leaves blank what has not changed. Its Python package repeats it instead, so
that every quote seems to come with a trade.
"""

import numpy as np
import pandas as pd

from foxhunt_rt.market.readers.series.rows import Numbers

_LAST, _VOLUME, _BUY, _SELL = 8, 16, 32, 64  # the bits of TICK_FLAG_LAST and so on


class Standing:
    """The latest quote and trade of one file, from chunk to chunk."""

    def __init__(self) -> None:
        self._values = dict.fromkeys(("bid", "ask", "price", "size"), np.nan)

    def filled(self, numbers: Numbers) -> Numbers:
        """With what has not changed written out. A tick that is only a trade gets no quote."""
        filled = {}
        for role in self._values.keys() & numbers.keys():
            filled[role] = pd.Series(numbers[role]).ffill().fillna(self._values[role]).to_numpy()
            self._values[role] = filled[role][-1]
        unquoted = np.isnan(numbers["bid"]) & np.isnan(numbers["ask"])
        book = {role: np.where(unquoted, np.nan, filled[role]) for role in ("bid", "ask")}
        return numbers | filled | book


def flagged_trades(numbers: Numbers) -> Numbers:
    """With a size only where the flags show a trade, and with its aggressor's `sign`."""
    bits = (np.nan_to_num(numbers["flags"]) % 256).astype(np.uint8)
    size = np.where(bits & (_LAST | _VOLUME | _BUY | _SELL), numbers.get("size", np.nan), np.nan)
    return numbers | {"size": size, "sign": (bits & _BUY) / _BUY - (bits & _SELL) / _SELL}
