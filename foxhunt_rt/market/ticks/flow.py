"""Bars from tallies, and the order flow that tallies give to any bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from foxhunt_rt.market.bars import PRICES, Bars, Indices, Mask, divide
from foxhunt_rt.market.clocks import NANOSECONDS, Nanoseconds
from foxhunt_rt.market.notes import Notes, Place, utc
from foxhunt_rt.market.readers.columns.symbols import Instrument
from foxhunt_rt.market.readers.series.rows import Rows
from foxhunt_rt.market.ticks.files import Grid, Tallies
from foxhunt_rt.market.ticks.tally import KEY, QUOTE, flow_into
from foxhunt_rt.market.timetable import Timetable

_MOST_DISAGREEMENT = 0.01  # between a vendor's volume and that of the trades in its bar


def rows_of(tallies: Tallies, timetable: Timetable, source: str, notes: Notes) -> Rows:
    """A bar wherever there are trades or, if there are none at all, wherever there are quotes."""
    if "trades" not in tallies:
        notes.warn("There are no trades, so the bars are of mid prices.")
    tally = tallies["trades" if "trades" in tallies else "quotes"]
    tally = tally.assign(adjustment=0.0, volume=tally.get("volume", 0.0))
    values = {role: tally[role].to_numpy() for role in (*PRICES, "volume", "adjustment")}
    contract, time = tally["contract"].to_numpy(), timetable.times(tally["first"].to_numpy())
    if (lead := timetable.lead_seconds(time)) is not None:
        values["lead_seconds"] = lead
    return Rows(
        source, lambda row: f"{source}, row {row}", time, contract, values, timetable.seconds
    )


def common_grid(bars: Sequence[Bars], seconds: int | None) -> Grid:
    """One that cuts wherever any of these bars starts or ends, and every so many seconds."""
    finest = seconds and Timetable(seconds)
    edges = np.unique(
        np.concatenate(
            [[np.iinfo(np.int64).min]]
            + [each.starts.view(np.int64) for each in bars]
            + [each.starts.view(np.int64) + each.bar_seconds * NANOSECONDS for each in bars]
        )
    )

    def grid(time: Nanoseconds) -> Nanoseconds:
        edge = edges[edges.searchsorted(time, "right") - 1]
        return np.maximum(edge, finest.times(time)) if finest else edge

    return grid


def starts_among(bars: Bars, time: Nanoseconds) -> Nanoseconds:
    """The start of the bar that holds each time or, between bars, the end of the one before."""
    length = bars.bar_seconds * NANOSECONDS
    known = bars.starts.view(np.int64)
    before = np.searchsorted(known, time, side="right") - 1
    start = np.where(before < 0, known[0] - 2 * length, known[before])
    return np.where(time - start < length, start, start + length)


def with_flow(bars: Bars, tallies: Tallies, instrument: Instrument, notes: Notes) -> Bars:
    time = bars.starts.view(np.int64)
    key = pd.MultiIndex.from_arrays([_contracts(bars, instrument), time])

    def place(bar: int) -> str:
        return utc(time[bar])

    for kind, tally in tallies.items():
        if kind == "quotes":
            tally = tally.assign(imbalance=tally["imbalance"] + flow_into(tally))
        own = tally.set_index(KEY).reindex(key)
        bare = own["count"].isna().to_numpy()
        if bare.all():
            notes.warn(f"None of the {kind} falls within a bar, so they were not used.")
        elif kind == "trades":
            _note_strays(tally, time, notes)
            bars = _with_trades(bars, own.fillna(0), bare, place, notes)
        else:
            _check_quoted_prices(bars, own, bare, notes)
            bars = _with_quotes(bars, own.fillna(0), bare, place, notes)
    return bars


def _contracts(bars: Bars, instrument: Instrument) -> Indices:
    """The contract that each bar ends on."""
    since, names = zip(*bars.origin.symbols or ((0, ""),), strict=True)
    ends = bars.starts.view(np.int64) + bars.bar_seconds * NANOSECONDS
    known = {symbol: number for number, symbol in instrument.contracts.items()}
    numbers = np.array([known[name] for name in names])
    return instrument.settled(numbers[np.searchsorted(since[1:], ends)], bars.source)


def _note_strays(trades: pd.DataFrame, time: Nanoseconds, notes: Notes) -> None:
    strays = trades[~trades["start"].isin(time)]
    # Of several contracts, those that are not the front month are meant to go unused.
    if len(strays) and trades["contract"].nunique() == 1:
        notes.warn(
            f"Trades outside the bars were not used: {strays['count'].sum():,}, first at "
            f"{utc(strays['first'].min())}."
        )


def _with_trades(bars: Bars, trades: pd.DataFrame, bare: Mask, place: Place, notes: Notes) -> Bars:
    volume, signed = trades["volume"].to_numpy(), trades["signed"].to_numpy()
    apart = ~bare & ~np.isclose(volume, bars.volume, rtol=_MOST_DISAGREEMENT, atol=0)
    if apart.any():
        notes.warn(
            f"Bars whose volume is not that of their trades: {apart.sum():,} of "
            f"{np.count_nonzero(~bare):,}, first at {place(int(apart.argmax()))}. If that is most "
            "of them, check the instrument, --timezone and --stamped: order flow from the wrong "
            "minute can leak the future."
        )
    if not trades["sided"].any():
        notes.warn("The trades have no side, so they give no signed volume.")
        return bars
    sideless = (trades["sided"] < trades["count"]).to_numpy()
    notes.repaired("Bars with trades of no side, which count as half bought", sideless, place)
    bought = (bars.volume + signed * divide(bars.volume, volume, 0.0)) / 2
    if bars.taker_buy_volume is None:
        notes.repaired("Bars without trades, whose signed volume is zero", bare, place)
    else:
        bought = np.where(bare, bars.taker_buy_volume, bought)
    origin = replace(bars.origin, signed_by_trades=True)
    return replace(bars, taker_buy_volume=np.clip(bought, 0, bars.volume), origin=origin)


def _check_quoted_prices(bars: Bars, quotes: pd.DataFrame, bare: Mask, notes: Notes) -> None:
    spread = quotes["last_ask"] - quotes["last_bid"]
    apart = (quotes["low"] - spread > bars.high) | (quotes["high"] + spread < bars.low)
    if apart.sum() > np.count_nonzero(~bare) / 4:
        notes.warn(
            f"Bars whose prices are not those of their quotes: {apart.sum():,} of "
            f"{np.count_nonzero(~bare):,}. Check the instrument, --timezone and --stamped: order "
            "flow from the wrong minute can leak the future."
        )


def _with_quotes(bars: Bars, quotes: pd.DataFrame, bare: Mask, place: Place, notes: Notes) -> Bars:
    bid, ask, bid_size, ask_size = (quotes[f"last_{role}"].to_numpy() for role in QUOTE)
    if not (bid_size + ask_size).any():
        notes.warn("The quotes have no sizes, so they give no order flow.")
        return bars
    notes.repaired("Bars without quotes, whose book features are neutral", bare, place)
    return replace(
        bars,
        order_flow_imbalance=quotes["imbalance"].to_numpy(),
        quoted_spread=ask - bid,
        queue_imbalance=divide(bid_size - ask_size, bid_size + ask_size, 0.0),
    )
