"""An arm, and what a study finds of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Money

Metric = Literal["total_return", "win_rate", "net_return"]
Effect = Literal["helps", "hurts", "inconclusive"]

METRICS: dict[Metric, str] = {"total_return": "total return", "win_rate": "win rate"}  # as shown


@dataclass(frozen=True)
class Arm:
    index: int
    name: str
    config: Config
    overridden: tuple[str, ...]

    @property
    def leaks(self) -> bool:
        return self.config.bridge == "leak"

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", include=set(self.overridden))


class Scores(TypedDict):
    capital: float | None
    total_return: float | None
    annual_return: float | None
    equity_drawdown: float | None
    ruined: bool
    net_return: float | None
    sharpe: float | None
    trades: float | None
    win_rate: float | None
    gross_win_rate: float | None
    aux_dir_acc: float | None


class ReplicateSummary(Scores):
    """One seed's test windows, end to end."""

    seed: int
    folds: int


class ArmSummary(Scores):
    """Means over the seeds, but win rates are over all their trades, and `ruined` is of any."""

    name: str
    leak: bool  # it was shown the future
    settings: dict[str, Any]
    config: dict[str, Any]
    baselines: dict[str, float | None]  # the net return of each
    flat: Money | None
    buy_and_hold: Money | None
    momentum: Money | None
    ridge: Money | None
    banded: Money | None
    costs: dict[str, float | None] | None  # by kind; None in results before format 5
    break_even_bps: float | None
    deflated_sharpe: float | None
    replicates: list[ReplicateSummary]  # those whose every fold finished


class Comparison(TypedDict):
    arm: str
    reference: str
    metric: Metric
    difference: float | None
    interval: list[float] | None
    smallest_effect: float | None
    verdict: Effect
    reason: str
    seeds: int
    paired: bool
    leak: bool  # one of the two was shown the future


class Failure(TypedDict):
    arm: str
    seed: int
    fold: int
    error: str


def arms_of(summaries: Sequence[ArmSummary]) -> list[Arm]:
    return [
        Arm(index, arm["name"], Config(**arm["config"]), tuple(arm["settings"]))
        for index, arm in enumerate(summaries)
    ]


def title(arm: ArmSummary) -> str:
    return f"{arm['name']} (LEAK)" if arm["leak"] else arm["name"]


def in_words(comparison: Comparison) -> str:
    metric = METRICS[comparison["metric"]]
    arm, reference, verdict = comparison["arm"], comparison["reference"], comparison["verdict"]
    text = "LEAK, a control that was shown the future: " if comparison["leak"] else ""
    text += (
        f"We cannot tell whether {arm} changes the {metric}, against {reference}."
        if verdict == "inconclusive"
        else f"{arm} {verdict} the {metric}, against {reference}."
    )
    if (difference := comparison["difference"]) is not None:
        text += f" The difference is {100 * difference:+.2f} percentage points"
        if (interval := comparison["interval"]) and any(interval):  # 0 to 0 would read as certainty
            text += f" ({100 * interval[0]:+.2f} to {100 * interval[1]:+.2f})"
        text += "."
    text += f" {comparison['reason']}"
    if smallest := comparison["smallest_effect"]:
        text += f" The smallest effect that this study could expect to see is {100 * smallest:.2f}."
    return text
