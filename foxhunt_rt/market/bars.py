"""One instrument's bars, as the rest of the package sees them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.clocks import NANOSECONDS, Nanoseconds
from foxhunt_rt.market.timetable import Timetable

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

PRICES = ("open", "high", "low", "close")
BOOK = ("order_flow_imbalance", "quoted_spread", "queue_imbalance")
COLUMNS = ("time", *PRICES, "volume", "adjustment", "taker_buy_volume", *BOOK)
SELDOM = ("lead_seconds", "payout_factor")  # columns that only some instruments of a universe have
ROLL_TOTALS = ("roll_count", "continuous_close")
ROLLS_ATTRIBUTE = "foxhunt_rt.rolls"
LEVELS = (*ROLL_TOTALS, "payout_factor", "adj_close")  # of which only the changes mean anything


class Conditions(TypedDict, total=False):
    """What trading in each bar is subject to. One that is absent is zero throughout."""

    day: NDArray[np.int32]  # the trading day, counted from 1970
    clock: Nanoseconds  # the bar's start as the features take it, if that is not in UTC
    is_shut: Mask  # nothing can be filled
    is_last: Mask  # positions close at its close
    is_roll: Mask
    floor: Floats  # see `size_of`
    funding: Floats  # the price points that a long unit pays if it is carried into the bar
    funding_within: Floats  # and if it is held in it


@dataclass(frozen=True)
class Origin:
    """How bars were read. This is internal: `inspect` shows it."""

    layouts: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()  # those of the warnings that report a change to the data
    symbols: tuple[tuple[int, str], ...] = ()  # each with the nanosecond from which it is traded
    signed_by_trades: bool = False
    name: str = ""  # the instrument's
    unused: tuple[str, ...] = ()  # the titles of the numeric columns that were not read
    rolls: tuple[tuple[int, float], ...] = ()  # the time and the adjustment of each, as read
    options: tuple[tuple[str, str], ...] = ()  # those that bore on the reading, by name
    zone: str | None = None  # the likeliest for the offset that their times stated
    timetable: Timetable | None = None  # if the bars were made of shorter ones, or of ticks
    # So that a feed can go on from the end of the data:
    last_part: tuple[int, int] | None = None  # the time and the seconds of the last shorter bar
    last_levels: tuple[tuple[str, float], ...] = ()  # the last row's `LEVELS`, by name


@dataclass(frozen=True, eq=False, repr=False)
class Bars:
    """Bars of one size, oldest first, with prices as traded. `load_bars` makes and checks them.

    Attributes:
        time: The start of each bar in UTC, as datetime64[ns]. A trading day that starts before
            midnight UTC has that midnight instead, and so keeps its date.
        adjustment: What to add to the previous bar's prices to put them in this bar's terms.
            It is zero except at a futures roll.
        taker_buy_volume: The part of `volume` that buyers initiated, or None if it is not known.
        bar_seconds: The length of a bar. Missing bars stay missing, so a step can be longer.
        order_flow_imbalance: The net size added to the best bid and taken from the best offer.
            It and the next two are None without quotes.
        quoted_spread: The offer less the bid, at the bar's last quote.
        queue_imbalance: The bid's size less the offer's, as a share of both, at that quote.
        warnings: What was assumed or repaired in reading.
        source: Where the bars came from, for messages.
        signals: The user's own inputs by name, as known at each close. NaN is not known.
        lead_seconds: How long before its `time` each such day starts, or None.
        payout_factor: It steps up with each dividend and split, so that `close` times it moves as
            the total return does. It is None if there are none.
        dividend: Internal: the cash that `adjustment` holds, once payouts have been put into it.
        conditions: Internal: what the simulator needs to know of each bar besides its prices.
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
    order_flow_imbalance: Floats | None = None
    quoted_spread: Floats | None = None
    queue_imbalance: Floats | None = None
    warnings: tuple[str, ...] = ()
    source: str = "bars"
    origin: Origin = Origin()
    signals: Mapping[str, Floats] = field(default_factory=dict)
    lead_seconds: Floats | None = None
    payout_factor: Floats | None = None
    dividend: Floats | None = None
    conditions: Conditions = field(default_factory=Conditions)

    @property
    def starts(self) -> NDArray[np.datetime64]:
        """When each bar really starts."""
        if self.lead_seconds is None:
            return self.time
        return np.asarray(self.time - (self.lead_seconds * NANOSECONDS).astype("m8[ns]"))

    @property
    def floor(self) -> Floats:
        return self.conditions.get("floor", np.broadcast_to(0.0, len(self)))

    @property
    def price_size(self) -> Floats:
        """Of each close: what the next bar's gain is a share of."""
        return size_of(self.close, self.floor) if "floor" in self.conditions else self.close

    @property
    def returns(self) -> Floats:
        """Of each bar after the first, through any rolls."""
        return return_on(self.close[:-1] + self.adjustment[1:], self.close[1:], self.floor[1:])

    @property
    def has_book(self) -> bool:
        return self.order_flow_imbalance is not None

    @property
    def order_flow(self) -> str:
        """What the order-flow features are made from, such as "trades+quotes" or "estimated"."""
        signed = "trades" if self.origin.signed_by_trades else "taker_buy_volume"
        known = {signed: self.taker_buy_volume is not None, "quotes": self.has_book}
        return "+".join(name for name, given in known.items() if given) or "estimated"

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, window: slice) -> Bars:
        """A run of consecutive bars that shares this one's memory."""
        if not isinstance(window, slice) or window.step not in (None, 1):
            raise TypeError("Bars take a slice without a step, such as bars[10:20]")
        return rows_of(self, window)

    def __repr__(self) -> str:
        return f"<Bars: {len(self):,} of {self.bar_seconds} s from {self.source}>"

    def to_frame(self) -> pd.DataFrame:
        """A copy as a DataFrame with a UTC `time` column, which `load_bars` reads back.

        Signals come last. One that has the name of a column of bars gains the prefix `signal_`.
        Futures also get `roll_count`, the rolls so far, and `continuous_close`, the close without
        their gaps. From those, or else from its `attrs`, `load_bars` restores any roll whose row
        was filtered out.
        """
        import pandas as pd

        taken = (*COLUMNS, *SELDOM, *ROLL_TOTALS)
        titles = [f"signal_{name}" if name.lower() in taken else name for name in self.signals]
        signals = dict(zip(titles, self.signals.values(), strict=True))
        rolls = self._rolls()
        frame = pd.DataFrame(self._columns() | self._roll_totals(rolls) | signals)
        frame["time"] = frame["time"].dt.tz_localize("UTC")
        if rolls:
            frame.attrs[ROLLS_ATTRIBUTE] = rolls
        return frame

    def _columns(self, *more: str) -> dict[str, Any]:
        names = (*COLUMNS, *SELDOM, *more)
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    @cached_property
    def _origin_of_parts(self) -> Origin:
        """It has the rolls of the whole, even if that was made by hand."""
        if self.origin.rolls or not np.any(self.adjustment):
            return self.origin
        return replace(self.origin, rolls=rolls_in(self._nanoseconds, self.adjustment))

    @property
    def _nanoseconds(self) -> Nanoseconds:
        return np.asarray(self.time, "M8[ns]").view(np.int64)

    def _rolls(self) -> tuple[tuple[int, float], ...]:
        """Their own, and those of any bars that were left out from among them."""
        own, rolls = rolls_in(self._nanoseconds, self.adjustment), self.origin.rolls
        if not {at for at, _ in own} <= {at for at, _ in rolls}:  # the bars were changed by hand
            rolls = own
        return tuple(sorted((dict(rolls) | dict(own)).items()))

    def _roll_totals(self, rolls: tuple[tuple[int, float], ...]) -> dict[str, Floats]:
        """A roll counts as a half on its own bar, which shows that this bar is not gone."""
        if not rolls:
            return {}
        time, (times, gaps) = self._nanoseconds, zip(*rolls, strict=True)
        before, through = (np.searchsorted(times, time, side) for side in ("left", "right"))
        totals = (before + through) / 2, self.close - np.cumsum([0, *gaps])[through]
        return dict(zip(ROLL_TOTALS, totals, strict=True))


def rows_of(bars: Bars, rows: slice | Indices) -> Bars:
    """Unless they are consecutive, the caller must see to the adjustments of those left out."""

    def cut(columns: Mapping[str, Any]) -> dict[str, Any]:
        return {name: column[rows] for name, column in columns.items()}

    return replace(
        bars,
        **cut(bars._columns("dividend")),
        signals=cut(bars.signals),
        conditions=cast(Conditions, cut(bars.conditions)),
        origin=bars._origin_of_parts,
    )


def rolls_in(time: Nanoseconds, adjustment: Floats) -> tuple[tuple[int, float], ...]:
    return tuple((int(time[bar]), float(adjustment[bar])) for bar in np.flatnonzero(adjustment))


def size_of(price: Floats, floor: Floats) -> Floats:
    """What stands for a price where a move is a share of it. Only one that has been at zero or
    below has a floor."""
    return np.maximum(np.abs(price), floor)


def return_on(before: Floats, after: Floats, floor: Floats) -> Floats:
    return (after - before) / size_of(before, floor)


def divide(part: Floats, whole: Floats, otherwise: float) -> Floats:
    """For prices and volumes, in whose units no amount is negligible."""
    quotient = np.full(np.shape(part), otherwise)
    np.divide(part, whole, out=quotient, where=whole > 0)
    return quotient


def carried_forward(values: Floats) -> Floats:
    """With each NaN replaced by the last number before it, if there is one."""
    if not (blank := np.isnan(values)).any():
        return values
    latest = np.arange(len(values))
    latest[blank] = 0
    return values[np.maximum.accumulate(latest, out=latest)]
