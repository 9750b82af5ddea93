"""The figures of one window, from no bar beyond it. `docs/reference/files.md` defines each."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypedDict

import numpy as np

from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Account, Accounts, Earnings
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.evaluation.skill import ForecastSummary
from foxhunt_rt.evaluation.statistics import (
    count,
    share,
    wilson_interval,
)
from foxhunt_rt.layout import MASKED, NEUTRAL_PROB
from foxhunt_rt.market.bars import Floats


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


class Conduct(Wins, Calls):
    """The figures that do not depend on money."""

    start: str
    end: str
    bars: int
    mean_reward: float
    exposure: float


class Figures(Conduct, Earnings):
    buy_and_hold: Earnings


class Costs(TypedDict):
    """In money. Funding is below zero if more was received than paid."""

    fees: float
    slippage: float
    rolls: float
    borrowing: float
    funding: float


class TestFigures(Figures):
    costs: Costs | None  # None in results before format 5
    flat: Earnings
    momentum: Earnings | None  # None in results of format 1
    ridge: Earnings | None  # None with too few earlier bars to fit it
    banded: Earnings | None  # None too if the trader has no forecast


class EpochSummary(TypedDict):
    epoch: int  # from 1
    independent_bars: float  # that the training window is worth
    expected_reward: float | None  # on validation, if the forecast pays
    losses: dict[str, float]
    train: Figures
    validation: Figures


class TrainingSummary(TypedDict):
    fold: int
    leak: bool  # a study's control, which was shown the future
    selected_features: list[str] | None
    forecast: ForecastSummary | None
    best_epoch: int
    updates: int
    env_steps: int
    train: Figures
    validation: Figures
    epochs: list[EpochSummary]


class FoldSummary(TrainingSummary):
    test: TestFigures
    leans_on: dict[str, float]


def merit(epoch: EpochSummary, config: Config) -> float:
    """What picks the epoch to keep: the mean net reward on validation, less training's hurdle."""
    if (expected := epoch.get("expected_reward")) is not None:
        return expected
    samples = epoch.get("independent_bars", epoch["train"]["bars"])  # format 1 has one instrument
    validation, hurdle = epoch["validation"], config.hurdle / math.sqrt(samples)
    return float(validation["mean_reward"] - hurdle * validation["exposure"])


def measure(backtest: Backtest, simulation: Simulation) -> Figures:
    """Of training or validation. The device has traded units, and knows nothing of sizing."""
    targets, pnl, p_up = (backtest.decisions[name] for name in ("target", "pnl", "p_up"))
    rewards, days_a_year = simulation.rewards(pnl), simulation.days_a_year
    if simulation.is_sized:
        pnl = simulation.pnl(targets)
    return {
        **_conduct(simulation, targets, rewards, backtest.trades, p_up),
        **simulation.account(pnl).earnings(days_a_year),
        "buy_and_hold": simulation.held_earnings.copy(),
    }


def measure_test(
    simulation: Simulation, bars: Any, trades: Any, accounts: Accounts, costs: Costs
) -> TestFigures:
    """From the tables of that window."""

    def column(name: str) -> np.ndarray:
        return simulation.window.by_instrument(bars[name])

    targets, p_up = column("target"), column("p_up") if "p_up" in bars else None
    unit_pnl = simulation.unit_pnl(targets) if simulation.is_sized else column("pnl")
    earnings = partial(Account.earnings, days_a_year=simulation.days_a_year)
    with ThreadPoolExecutor(1) as aside:
        rivals = aside.map(earnings, accounts.baselines.values())
        conduct = _conduct(simulation, targets, simulation.rewards(unit_pnl), trades, p_up)
        own, earned = earnings(accounts.agent), dict(zip(accounts.baselines, rivals, strict=True))
    return {
        **conduct,
        **own,
        "costs": costs,
        "buy_and_hold": earned["buy_and_hold"],
        "flat": earned["flat"],
        "momentum": earned.get("momentum"),
        "ridge": earned.get("ridge"),
        "banded": earned.get("banded"),
    }


def _conduct(
    simulation: Simulation, targets: Floats, rewards: Floats, trades: Any, p_up: np.ndarray | None
) -> Conduct:
    """`trades` are TRADEs or their table. Targets that no agent made have no `p_up`."""
    start, end = simulation.ends
    return {
        "start": start,
        "end": end,
        "bars": len(simulation.window),
        "mean_reward": float(rewards.mean()),
        "exposure": float(np.abs(targets).mean()),
        **wins_of(trades),
        **(_NO_CALLS if p_up is None else _calls(simulation, p_up)),
    }


def wins_of(trades: Any) -> Wins:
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
    known = count(labels != MASKED)
    return count((p_up > NEUTRAL_PROB) == labels) / known if known else None


def _calls(simulation: Simulation, p_up: np.ndarray) -> Calls:
    window, horizon, (risen, known) = simulation.window, simulation.config.horizon, simulation.rises
    accuracy, rises = call_accuracy(p_up, simulation.rose), risen / known if known else None
    # Neighbouring labels share all but one of their bars: only one a horizon is new evidence.
    # Instruments move together, so they count as one.
    samples = math.ceil(known * len(window.time) / len(window) / horizon)
    return {
        "aux_dir_acc": accuracy,
        "aux_dir_acc_interval": wilson_interval(accuracy, samples),
        "aux_dir_base_rate": None if rises is None else max(rises, 1 - rises),
        "aux_dir_samples": samples,
    }
