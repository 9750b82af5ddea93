"""What someone who mirrors the account has to do at the next open, and what has ended."""

from collections.abc import Mapping
from typing import Literal, TypedDict, cast

import numpy as np

from foxhunt_rt.agent.rules import ticks_of, trading_rules
from foxhunt_rt.ops.records import BAR, single
from foxhunt_rt.results.journal import Entry
from foxhunt_rt.workflows.paper.book import Fields, Sizing
from foxhunt_rt.workflows.paper.fills import fills_in
from foxhunt_rt.workflows.paper.setup import Setup
from foxhunt_rt.workflows.paper.splits import order_after
from foxhunt_rt.workflows.paper.state import State, Track


class Order(TypedDict):
    """docs/reference/paper-protocol.md describes each key."""

    symbol: str
    time: str
    side: Literal["buy", "sell", "hold"]
    quantity: float
    position: float
    stop_price: float | None
    target_price: float | None
    bars_left: int | None
    is_entry: bool


class Exit(TypedDict):
    """A position that ended with no order, as at its stop. The same page describes each key."""

    symbol: str
    time: str
    side: Literal["buy", "sell"]
    quantity: float
    price: float
    reason: str


def exit_in(bar: Entry, before: Track, after: Track) -> Exit | None:
    """`bar` is the journal's entry of the one that came between those two."""
    ordered = before.held["order"] * (after.shares / before.shares) if before.held else 0.0
    if bar["quantity"] or not (ordered and bar["closed"]):
        return None
    return {
        "symbol": bar["symbol"],
        "time": bar["time"],
        "side": "sell" if ordered > 0 else "buy",
        "quantity": abs(ordered),
        "price": bar["closed"][-1]["exit_price"],
        "reason": bar["closed"][-1]["exit_reason"],
    }


def orders_of(setup: Setup, state: State, splits: Mapping[tuple[str, str], float]) -> list[Order]:
    """`splits` has the ratios of any that have come since an order's symbol and time."""
    sizing = Sizing(setup.config, setup.clock.bar_seconds)
    sized = state.book and sizing.settled(state.book).accounts
    orders = [
        _order(setup, name, track, sized[name] if sized else track.step.account)
        for name, track in state.tracks.items()
        if track.step
    ]
    for at, order in enumerate(orders):
        if ratio := splits.get((order["symbol"], order["time"])):
            (tick,) = ticks_of(setup.config, [order["symbol"]])
            orders[at] = cast(Order, order_after(order, ratio, tick))
    return orders


def _order(setup: Setup, name: str, track: Track, account: Fields) -> Order:
    assert track.bar and track.step and track.held
    held, wanted, config = track.held["quantity"], track.held["order"], setup.config
    if is_entry := bool(wanted and np.sign(wanted) != np.sign(held)):
        # Its levels depend on its fill, for which the last close stands in.
        prices = dict.fromkeys(("open", "high", "low", "close"), track.step.close)
        floor = track.step.conditions.get("floor", 0.0)
        still = single(BAR, **prices, sigma=track.step.sigma, floor=floor).repeat(2)
        account = fills_in(still, trading_rules(config, [name]), {}, wanted).account
    has_plan, age = bool(wanted and config.brackets), 0 if is_entry else 1 - account["entry_bar"]
    return {
        "symbol": name,
        "time": track.bar.time.isoformat(),
        "side": "buy" if wanted > held else "sell" if wanted < held else "hold",
        "quantity": abs(wanted - held),
        "position": wanted + 0.0,  # which turns -0.0 into 0.0
        "stop_price": account["stop_price"] if has_plan else None,
        "target_price": account["target_price"] if has_plan else None,
        "bars_left": max(config.plan_bars - age, 0) if has_plan else None,
        "is_entry": is_entry,
    }
