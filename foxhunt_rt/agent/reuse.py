"""A trained agent on other bars or settings: what is refused, and what is warned of."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.features import WARMUP_BARS
from foxhunt_rt.market.features.unitless import USUAL_SPAN
from foxhunt_rt.market.times import Times

# The rest shaped the weights, or say what the network's outputs mean.
ADJUSTABLE = (
    "cost_bps",
    "cost_per_unit",
    "point_value",
    "session",
    "flat_at_close",
    "tick_size",
    "slippage_ticks",
    "borrow_rate",
    "roll_cost",
    "daily_loss_limit",
    "dividends",
    "halts",
    "instruments",
    "capital",
    "sizing",
    "instrument_risk",
    "volatility_target",
    "max_leverage",
    "brackets",
    "target_multiple",
    "stop_multiple",
    "time_limit",
    "eval_aux",
)


def adjusted(trained: Config, settings: Mapping[str, Any]) -> Config:
    """An agent's settings with the user's on top. To repeat a fixed one unchanged is allowed."""
    config = Config(**{**dict(trained), **settings})
    for key, value in trained:
        if key not in ADJUSTABLE and getattr(config, key) != value:
            raise InputError(
                f"The agent was trained with {key}={value}, which cannot change after training. "
                f"Train another, or change only {', '.join(ADJUSTABLE)}."
                + (" A backtest's dates are --start and --end." if key.startswith("test_") else "")
            )
    return config


def check_bar_size(checkpoint: Checkpoint, bars: Bars) -> None:
    trained = int(checkpoint.bar_seconds)
    if bars.bar_seconds != trained:
        divides = trained % bars.bar_seconds == 0
        raise InputError(
            f"The agent was trained on {trained}-second bars, and {bars.source} has "
            f"{bars.bar_seconds}-second bars. "
            + (f"Pass --bar {trained}s." if divides else "Give it bars of its own size.")
        )


def about_order_flow(checkpoint: Checkpoint, bars: Bars) -> Iterator[str]:
    if bars.order_flow != checkpoint.order_flow:
        yield (
            f"The agent's order flow was {checkpoint.order_flow!r} in training and is "
            f"{bars.order_flow!r} here, so those features no longer mean what it learned."
        )


def about_funding(checkpoint: Checkpoint, is_paid: bool) -> Iterator[str]:
    if checkpoint.paid_funding and not is_paid:
        yield "The agent was trained with funding, and none is paid here. Give --funding."


def is_out_of_sample(checkpoint: Checkpoint, start: datetime) -> bool:
    """Whether the agent has seen neither the bars from `start` on, nor their future."""
    return start > datetime.fromisoformat(checkpoint.seen[1])


def about_span(
    checkpoint: Checkpoint, start: datetime, end: datetime, remedy: str
) -> Iterator[str]:
    """The last time that the agent has seen completes `remedy`."""
    if end < datetime.fromisoformat(checkpoint.seen[0]):
        yield "The agent was trained on later bars than these, which no trader could have done."
    elif not is_out_of_sample(checkpoint, start):
        yield (
            "This overlaps the bars that the agent was trained and validated on, so its PnL is not "
            f"out of sample. {remedy} {checkpoint.seen[1]}."
        )


def about_warm_up(checkpoint: Checkpoint, earlier: Times, remedy: str) -> Iterator[str]:
    """`earlier` is the calendar before the first decision."""
    count = len(earlier)
    trained_from = np.datetime64(datetime.fromisoformat(checkpoint.seen[0]).replace(tzinfo=None))
    if count < WARMUP_BARS:
        yield (
            f"The features need {WARMUP_BARS} earlier bars to warm up, and have {count}. {remedy}, "
            "or distrust the first decisions."
        )
    elif count < USUAL_SPAN and earlier.searchsorted(trained_from) < checkpoint.earlier_bars:
        yield (
            "The data starts later than the agent's training data did. The slowest features need "
            f"{USUAL_SPAN:,} earlier bars to warm up, and have {count:,}, so some decisions will "
            f"differ from those of a fully warmed run. {remedy}."
        )
