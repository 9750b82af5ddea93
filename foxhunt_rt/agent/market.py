"""A universe as the simulator and the agent take it: arrays with a row for each bar."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.layout import MASKED, MAX_ACTIONS
from foxhunt_rt.market.bars import BOOK, PRICES, Floats
from foxhunt_rt.market.features import WARMUP_BARS, Features, FeatureStream, compute_sigma
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.slots import SignalSlot, fill_slots, input_names, place_signals
from foxhunt_rt.market.labels import trade_outcomes
from foxhunt_rt.market.payouts import with_payouts
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Universe, Window, joined
from foxhunt_rt.market.volatility import yearly_volatility
from foxhunt_rt.ops.records import BAR, RULES, single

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
        records, sigma = np.empty(self.rows, BAR), self.sigma
        for span in self.universe.whole.spans:
            columns = {field: getattr(span.bars, field) for field in (*PRICES, "adjustment")}
            own, columns["sigma"] = span.take(records), span.take(sigma)
            for start in range(0, len(own), _BLOCK_ROWS):
                for field, column in columns.items():
                    own[field][start : start + _BLOCK_ROWS] = column[start : start + _BLOCK_ROWS]
        return records

    def warm(self, steps: range) -> Window:
        """What may be learned from: an instrument that lists late has a warm-up of its own."""
        return self.universe.window(steps, skip=WARMUP_BARS)

    def scaler(self, window: Window) -> Scaler:
        parts = (span.take(self.features.values) for span in window.spans)
        return Scaler.fit(*parts, signals=[each.slot for each in self.signals])


def view_of(config: Config) -> tuple[object, ...]:
    """The settings that `visible` depends on."""
    return config.order_flow, config.dividends


def visible(universe: Universe, config: Config) -> Universe:
    """With its payouts in its prices, if they count, and without what is hidden from the agent."""
    hidden = ("taker_buy_volume", *BOOK) if config.order_flow == "hidden" else ()
    if config.dividends:
        universe = universe.map(with_payouts)
    return universe.without(("payout_factor", *hidden))


def plan_outcomes(window: Window, sigma: Floats, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """`trade_outcomes` over a window, whose bars also count the ends."""
    kinds, ends = np.full((len(window), 2), MASKED, np.int8), np.empty((len(window), 2), np.int32)
    for span, part in window.parts():
        kinds[part], ends[part] = trade_outcomes(
            span.bars,
            span.take(sigma),
            horizon=config.horizon,
            target_multiple=config.target_multiple,
            stop_multiple=config.stop_multiple,
            time_limit=config.plan_bars,
        )
        ends[part] += part.start
    return kinds, ends


def trading_rules(config: Config, names: Sequence[str]) -> np.ndarray:
    """For each of those instruments."""
    rules = single(
        RULES,
        positions=np.pad(config.positions, (0, MAX_ACTIONS - len(config.positions))),
        largest_position=config.largest_position,
        target_multiple=config.target_multiple,
        stop_multiple=config.stop_multiple,
        root_horizon=math.sqrt(config.horizon),
        time_limit=config.plan_bars,
        actions=len(config.positions),
        brackets=config.brackets,
        per_trade=config.reward == "per_trade",
    ).repeat(len(names))
    rules["cost_rate"] = np.divide(terms_of(config, names, "cost_bps"), 10_000)
    rules["cost_per_unit"] = terms_of(config, names, "cost_per_unit")
    return rules
