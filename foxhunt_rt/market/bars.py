"""One instrument's bars, as the rest of the package sees them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

NANOSECONDS = 1_000_000_000  # in a second
PRICES = ("open", "high", "low", "close")
COLUMNS = ("time", *PRICES, "volume", "adjustment", "taker_buy_volume")


@dataclass(frozen=True, eq=False, repr=False)
class Bars:
    """Bars of one size, oldest first, with prices as traded. `load_bars` makes and checks them.

    Attributes:
        time: The start of each bar in UTC, as datetime64[ns].
        adjustment: What to add to the previous bar's prices to put them in this bar's terms.
            It is zero except at a futures roll.
        taker_buy_volume: The part of `volume` that buyers initiated, or None if it is not known.
        bar_seconds: The length of a bar. Missing bars stay missing, so a step can be longer.
        order_flow: What the order-flow features are made from: "taker_buy_volume" or "estimated".
        warnings: What was assumed or repaired in reading.
        source: Where the bars came from, for messages.
    """

    time: NDArray[np.datetime64]
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    adjustment: Floats
    taker_buy_volume: Floats | None
    bar_seconds: int
    order_flow: str = field(init=False)
    warnings: tuple[str, ...] = ()
    source: str = "bars"

    def __post_init__(self) -> None:
        order_flow = "estimated" if self.taker_buy_volume is None else "taker_buy_volume"
        object.__setattr__(self, "order_flow", order_flow)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, window: slice) -> Bars:
        """A run of consecutive bars that shares this one's memory."""
        if not isinstance(window, slice) or window.step not in (None, 1):
            raise TypeError("Bars take a slice without a step, such as bars[10:20]")
        return replace(self, **{name: column[window] for name, column in self._columns().items()})

    def __repr__(self) -> str:
        return f"<Bars: {len(self):,} of {self.bar_seconds} s from {self.source}>"

    def to_frame(self) -> pd.DataFrame:
        """A copy as a DataFrame with a UTC `time` column, which `load_bars` reads back."""
        import pandas as pd

        frame = pd.DataFrame(self._columns())
        frame["time"] = frame["time"].dt.tz_localize("UTC")
        return frame

    def _columns(self) -> dict[str, Any]:
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}
