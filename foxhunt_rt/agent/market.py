"""A universe as the simulator and the agent take it: arrays with a row for each bar."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from foxhunt_rt.agent.rules import ticks_of, venue_of
from foxhunt_rt.config import Config
from foxhunt_rt.layout import MASKED
from foxhunt_rt.market.bars import BOOK, PRICES, Bars, Floats
from foxhunt_rt.market.features import WARMUP_BARS, Features, FeatureStream, compute_sigma
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.slots import SignalSlot, fill_slots, input_names, place_signals
from foxhunt_rt.market.labels import trade_outcomes
from foxhunt_rt.market.payouts import with_payouts
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Universe, Window, joined
from foxhunt_rt.market.volatility import yearly_volatility
from foxhunt_rt.ops.records import BAR

_BLOCK_ROWS = 8192  # of records, which stay in the cache while their fields are filled


class Market:
    """Each array is worked out on first use, an instrument at a time. None depends on a setting.

    `signals` are those of a trained agent. Without them, the universe's are placed anew.
    """

    def __init__(self, universe: Universe, signals: Sequence[SignalSlot] | None = None) -> None:
        self.universe, self.rows = universe, universe.rows
        self.signals = place_signals(universe) if signals is None else tuple(signals)
        self.input_names = input_names(universe.first.has_book, self.signals)

    @cached_property
    def features(self) -> Features:
        features = Features.empty(self.rows)
        for span in self.universe.whole.spans:
            own = Features(span.take(features.values), span.take(features.sigma))
            FeatureStream().push(span.bars, into=own)
            fill_slots(own.values, span.bars.signals, self.signals)
        return features

    @cached_property
    def sigma(self) -> Floats:
        if "features" in vars(self):
            return self.features.sigma
        return joined(map(compute_sigma, self.universe.instruments.values()))

    @cached_property
    def volatility(self) -> Floats:
        instruments = self.universe.instruments.values()
        return joined(yearly_volatility(bars, Rolling({})) for bars in instruments)

    @cached_property
    def records(self) -> np.ndarray:
        records = np.zeros(self.rows, BAR)
        for span in self.universe.whole.spans:
            fill_records(span.take(records), span.bars, span.take(self.sigma))
        return records

    def warm(self, steps: range) -> Window:
        """What may be learned from: an instrument that lists late has a warm-up of its own."""
        return self.universe.window(steps, skip=WARMUP_BARS)

    def scaler(self, window: Window) -> Scaler:
        parts = (span.take(self.features.values) for span in window.spans)
        return Scaler.fit(*parts, signals=[each.slot for each in self.signals])


def fill_records(records: np.ndarray, bars: Bars, sigma: Floats) -> None:
    """The BARs must start as zeros."""
    columns: dict[str, Any] = {field: getattr(bars, field) for field in (*PRICES, "adjustment")}
    known: dict[str, Any] = {**bars.conditions, "clock": None}  # which only features need
    columns |= {name: each for name, each in known.items() if np.any(each)}
    for start in range(0, len(records), _BLOCK_ROWS):
        for field, column in (*columns.items(), ("sigma", sigma)):
            records[field][start : start + _BLOCK_ROWS] = column[start : start + _BLOCK_ROWS]


def view_of(config: Config) -> tuple[object, ...]:
    """The settings that `visible` depends on."""
    return config.order_flow, config.dividends, venue_of(config)


def visible(universe: Universe, config: Config, trained: Config | None = None) -> Universe:
    """With any payouts in its prices and its conditions known, and without what is hidden from the
    agent. `trained` is as for `venue_of`."""
    hidden = ("taker_buy_volume", *BOOK) if config.order_flow == "hidden" else ()
    if config.dividends:
        universe = universe.map(with_payouts)
    return universe.without(("payout_factor", *hidden)).map(venue_of(config, trained).subject)


def plan_outcomes(market: Market, window: Window, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """`trade_outcomes` over a window, whose bars also count the ends."""
    ticks = ticks_of(config, market.universe.names)
    kinds, ends = np.full((len(window), 2), MASKED, np.int8), np.empty((len(window), 2), np.int32)
    for span, part in window.parts():
        kinds[part], ends[part] = trade_outcomes(
            span.bars,
            span.take(market.sigma),
            horizon=config.horizon,
            target_multiple=config.target_multiple,
            stop_multiple=config.stop_multiple,
            time_limit=config.plan_bars,
            tick=ticks[span.instrument],
        )
        ends[part] += part.start
    return kinds, ends
