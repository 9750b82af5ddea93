"""The H6 screen: with p_up in its state, does the policy win more than half its trades?"""

from dataclasses import dataclass
from typing import Literal

from foxhunt_rt.evaluation.figures import Wins

PASSES_ABOVE = 0.505
FALSIFIED_UP_TO = 0.502

Verdict = Literal["passes", "inconclusive", "falsified"]


@dataclass(frozen=True)
class Screen:
    verdict: Verdict
    supported: bool  # whether every rate in the interval would give the same verdict


def screen(test: Wins) -> Screen:
    """Read the gross win rate of an out-of-sample window."""
    rate, interval = test["gross_win_rate"], test["gross_win_rate_interval"]
    if rate is None or interval is None:
        return Screen("inconclusive", supported=False)
    low, high = interval
    return Screen(_verdict(rate), supported=_verdict(low) == _verdict(high))


def _verdict(rate: float) -> Verdict:
    if rate > PASSES_ABOVE:
        return "passes"
    return "falsified" if rate <= FALSIFIED_UP_TO else "inconclusive"
