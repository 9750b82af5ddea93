"""The figures of one window, from no bar beyond it. `docs/reference/files.md` defines each."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import numpy as np

from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Account, Earnings
from foxhunt_rt.evaluation.baselines import buy_and_hold
from foxhunt_rt.evaluation.statistics import (
    share,
    trading_days_a_year,
    wilson_interval,
)
from foxhunt_rt.layout import MASKED, NEUTRAL_PROB
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.labels import next_bar_labels
from foxhunt_rt.market.times import iso


class Wins(TypedDict):
    trades: int
    win_rate: float | None
    win_rate_interval: list[float] | None
    gross_win_rate: float | None
    gross_win_rate_interval: list[float] | None


class Calls(TypedDict):
    aux_dir_acc: float | None
    aux_dir_acc_interval: list[float] | None
    aux_dir_base_rate: float | None
    aux_dir_samples: int


_NO_CALLS = Calls(
    aux_dir_acc=None, aux_dir_acc_interval=None, aux_dir_base_rate=None, aux_dir_samples=0
)


class Figures(Earnings, Wins, Calls):
    start: str
    end: str
    bars: int
    mean_reward: float
    exposure: float
    buy_and_hold: Earnings


class TestFigures(Figures):
    flat: Earnings
    ridge: Earnings | None  # None with too few earlier bars to fit it


class EpochSummary(TypedDict):
    epoch: int  # from 1
    losses: dict[str, float]
    train: Figures
    validation: Figures


class TrainingSummary(TypedDict):
    fold: int
    leak: bool  # a study's control, which was shown the future
    selected_features: list[str] | None
    best_epoch: int
    updates: int
    env_steps: int
    train: Figures
    validation: Figures
    epochs: list[EpochSummary]


class FoldSummary(TrainingSummary):
    test: TestFigures


def merit(epoch: EpochSummary, config: Config) -> float:
    """What picks the epoch to keep: the mean net reward on validation, less training's hurdle."""
    validation, hurdle = epoch["validation"], config.hurdle / math.sqrt(epoch["train"]["bars"])
    return float(validation["mean_reward"] - hurdle * validation["exposure"])


class Traded(NamedTuple):
    """What was done in a window. The columns are those of DECISION and TRADE, or of the files."""

    window: range
    bars: Any
    trades: Any
    p_up: np.ndarray | None  # None for targets that no agent made


def measure(backtest: Backtest, bars: Bars, sigma: Floats, config: Config) -> Figures:
    traded = Traded(
        backtest.window, backtest.decisions, backtest.trades, backtest.decisions["p_up"]
    )
    return _figures(traded, bars, sigma, config, _earnings_in(backtest.window, bars, config))


def measure_test(
    traded: Traded, bars: Bars, sigma: Floats, config: Config, ridge: Floats | None
) -> TestFigures:
    earned = _earnings_in(traded.window, bars, config)
    return {
        **_figures(traded, bars, sigma, config, earned),
        "flat": earned(np.zeros(len(traded.window))),
        "ridge": None if ridge is None else earned(ridge),
    }


def _figures(
    traded: Traded, bars: Bars, sigma: Floats, config: Config, earned: Callable[[Floats], Earnings]
) -> Figures:
    window, inside = traded.window, bars[traded.window.start : traded.window.stop]
    target, pnl, returns = (
        np.asarray(traded.bars[name]) for name in ("target", "pnl", "net_return")
    )
    # The first bar earns nothing, since the first order fills in the second.
    rewards = returns[1:] / sigma[window.start : window.stop - 1]
    return {
        "start": iso(inside.time[0]),
        "end": iso(inside.time[-1]),
        "bars": len(window),
        "mean_reward": float(rewards.sum() / len(window)),
        "exposure": float(np.abs(target).mean()),
        **earned(pnl),
        **_wins(traded.trades),
        **(_NO_CALLS if traded.p_up is None else _calls(inside, traded.p_up, config.horizon)),
        "buy_and_hold": earned(buy_and_hold(inside, config)),
    }


def _earnings_in(window: range, bars: Bars, config: Config) -> Callable[[Floats], Earnings]:
    # A short window may miss every weekend, so the calendar comes from all bars up to its end.
    days_a_year = trading_days_a_year(bars.time[: window.stop], bars.bar_seconds)
    inside = bars[window.start : window.stop]
    return lambda pnl: Account(inside.time, inside.close, pnl, config).earnings(days_a_year)


def _wins(trades: Any) -> Wins:
    net, gross = share(trades["pnl"] > 0), share(trades["gross_pnl"] > 0)
    return {
        "trades": len(trades),
        "win_rate": net,
        "win_rate_interval": wilson_interval(net, len(trades)),
        "gross_win_rate": gross,
        "gross_win_rate_interval": wilson_interval(gross, len(trades)),
    }


def call_accuracy(p_up: np.ndarray, labels: np.ndarray) -> float | None:
    """`aux_dir_acc`: the share of the known directions that p_up called."""
    return share(((p_up > NEUTRAL_PROB) == labels)[labels != MASKED])


def _calls(bars: Bars, p_up: np.ndarray, horizon: int) -> Calls:
    labels = next_bar_labels(bars, horizon, 0, len(bars))
    rose = labels[labels != MASKED] == 1
    accuracy, rises = call_accuracy(p_up, labels), share(rose)
    # Neighbouring labels share all but one of their bars: only one a horizon is new evidence.
    samples = math.ceil(len(rose) / horizon)
    return {
        "aux_dir_acc": accuracy,
        "aux_dir_acc_interval": wilson_interval(accuracy, samples),
        "aux_dir_base_rate": None if rises is None else max(rises, 1 - rises),
        "aux_dir_samples": samples,
    }
