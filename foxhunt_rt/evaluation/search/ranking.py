"""A trial's score, and the choice among a fold's trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict

import numpy as np

from foxhunt_rt.evaluation.account import Account
from foxhunt_rt.evaluation.deflated_sharpe import Track, deflated_sharpe
from foxhunt_rt.evaluation.intervals import block_of_each
from foxhunt_rt.evaluation.search.overfitting import overfit_probability, sharpe_of_sums
from foxhunt_rt.evaluation.statistics import years_spanned

_STRETCHES = 256  # a ranking window can be too short for a ratio of daily returns


@dataclass(frozen=True)
class Score:
    """What an agent realised on the ranking window, after costs."""

    sharpe: float  # of a year, and 0 if it stayed out
    total_return: float
    trades: int
    returns: list[float]  # of equal stretches of the window

    @classmethod
    def of(cls, account: Account, trades: int) -> Self:
        steps = len(account.time)
        returns = np.bincount(block_of_each(steps, min(steps, _STRETCHES)), account.returns)
        ratio = sharpe_of_sums(returns.sum(), float(returns @ returns), len(returns))
        yearly = float(ratio) * math.sqrt(len(returns) / years_spanned(account.time))
        return cls(yearly, account.money()["total_return"], trades, returns.tolist())


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    score: Score | None
    error: str | None = None  # why it has no score


class TrialSummary(TypedDict):
    settings: dict[str, Any]
    sharpe: float | None
    total_return: float | None
    trades: int | None
    error: str | None


class Choice(TypedDict):
    chosen: dict[str, Any]
    winner: int  # its place among the trials
    deflated_sharpe: float | None  # None if the winner stayed out
    overfit_probability: float | None  # None with too few trials or bars to tell
    trials: list[TrialSummary]


def choose(trials: Sequence[Trial]) -> Choice:
    """The highest Sharpe ratio wins, and of equals the earliest. Some trial has a score."""
    scores = {index: trial.score for index, trial in enumerate(trials) if trial.score}
    winner = max(scores, key=lambda index: scores[index].sharpe)
    returns = {index: np.array(score.returns) for index, score in scores.items()}
    deflated = None
    if track := Track.of(returns[winner]):
        # Trials that stayed out, or traded alike, must not hide how widely luck can scatter.
        ratios = [each.sharpe for each in map(Track.of, returns.values()) if each]
        variance = max(float(np.var(ratios)), 1 / (track.days - 1))
        deflated = deflated_sharpe(track, len(trials), variance)
    return {
        "chosen": trials[winner].settings,
        "winner": winner,
        "deflated_sharpe": deflated,
        "overfit_probability": overfit_probability(np.array([*returns.values()])),
        "trials": list(map(_summary, trials)),
    }


def _summary(trial: Trial) -> TrialSummary:
    score = trial.score
    return {
        "settings": trial.settings,
        "sharpe": score.sharpe if score else None,
        "total_return": score.total_return if score else None,
        "trades": score.trades if score else None,
        "error": trial.error,
    }
