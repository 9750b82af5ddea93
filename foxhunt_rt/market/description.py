"""The data as `inspect --json` and `summary.json` describe it."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.payouts import with_payouts
from foxhunt_rt.market.rolls import contract_changes, gaps_of_rolls, roll_bars
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe

_GAP = 1.5  # bars; a month's length or a clock change moves a step by less


def describe(universe: Universe) -> dict[str, Any]:
    """Each of `instruments` has the keys that the whole has for a lone instrument."""
    instruments = {name: _describe(bars) for name, bars in universe.instruments.items()}
    first, *others = instruments.values()
    whole = _together(universe, instruments) if others else first
    return whole | {"instruments": instruments, "signals": _signals(universe)}


def instruments_in(data: Mapping[str, Any]) -> Mapping[str, Mapping[str, Any]]:
    """Of a description. One of format 1 is of a lone instrument, and does not name it."""
    instruments: Mapping[str, Any] = data.get("instruments", {"data": data})
    return instruments


def _together(universe: Universe, instruments: Mapping[str, Any]) -> dict[str, Any]:
    """Prices and volumes of different instruments do not add up, and are None."""
    each = instruments.values()
    gaps = [one["gaps"] for one in each]
    return dict.fromkeys(next(iter(each))) | {
        "source": universe.source,
        "layouts": list(dict.fromkeys(layout for one in each for layout in one["layouts"])),
        "symbols": universe.names,
        "bars": universe.rows,
        "start": iso(universe.time[0]),
        "end": iso(universe.time[-1]),
        "bar_seconds": universe.first.bar_seconds,
        "gaps": max(gaps, key=itemgetter("longest_seconds"))
        | {"count": sum(one["count"] for one in gaps)},
        "repairs": [repair for one in each for repair in one["repairs"]],
        "order_flow": universe.first.order_flow,
        "rolls": [roll for one in each for roll in one["rolls"]],
    }


def _signals(universe: Universe) -> dict[str, Any]:
    def missing(name: str) -> int:
        columns = (bars.signals[name] for bars in universe.instruments.values())
        return sum(int(np.isnan(column).sum()) for column in columns)

    return {
        name: {"lag_seconds": lag, "missing": missing(name)}
        for name, lag in universe.signal_lags.items()
    }


def _describe(bars: Bars) -> dict[str, Any]:
    signed = None if bars.taker_buy_volume is None else 2 * bars.taker_buy_volume - bars.volume
    flows = {"signed_volume": signed, "order_flow_imbalance": bars.order_flow_imbalance}
    return {
        "source": bars.source,
        "layouts": list(bars.origin.layouts),
        "symbols": list(dict.fromkeys(symbol for _, symbol in bars.origin.symbols)),
        "bars": len(bars),
        "start": iso(bars.time[0]),
        "end": iso(bars.time[-1]),
        "bar_seconds": bars.bar_seconds,
        "first_close": float(bars.close[0]),
        "last_close": float(bars.close[-1]),
        "volume": float(bars.volume.sum()),
        "gaps": _gaps(bars),
        "repairs": list(bars.origin.repairs),
        "order_flow": bars.order_flow,
        **{name: None if flow is None else float(flow.sum()) for name, flow in flows.items()},
        "rolls": _rolls(bars),
        "dividends": _dividends(with_payouts(bars)),
        "funding": _funding(bars),
    }


def _dividends(bars: Bars) -> list[dict[str, Any]]:
    paid = np.zeros(0) if bars.dividend is None else bars.dividend
    return [
        {"time": iso(bars.time[bar]), "amount": float(paid[bar])} for bar in np.flatnonzero(paid)
    ]


def _funding(bars: Bars) -> dict[str, Any] | None:
    if "funding" not in bars.conditions:
        return None
    paid = bars.conditions["funding"] + bars.conditions["funding_within"]
    return {"bars": int(np.count_nonzero(paid)), "points": float(paid.sum())}


def _gaps(bars: Bars) -> dict[str, Any]:
    steps = np.diff(bars.time) / np.timedelta64(1, "s")
    count = int(np.count_nonzero(steps > _GAP * bars.bar_seconds))
    return {
        "count": count,
        "longest_seconds": round(steps.max()) - bars.bar_seconds if count else 0,
        "longest_after": iso(bars.time[steps.argmax()]) if count else None,
    }


def _rolls(bars: Bars) -> list[dict[str, Any]]:
    gaps, changes = gaps_of_rolls(bars), contract_changes(bars)
    return [
        {
            "time": iso(bars.time[bar]),
            "adjustment": float(gaps[bar]),
            **dict(zip(("from", "to"), changes.get(int(bar), (None, None)), strict=True)),
        }
        for bar in np.flatnonzero(roll_bars(bars))
    ]
