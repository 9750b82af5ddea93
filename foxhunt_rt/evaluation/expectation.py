"""The range of profit and of trades that agents' tests lead one to expect of a live account."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np

from foxhunt_rt.agent.tested import Tested
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Account
from foxhunt_rt.evaluation.warnings import FEW_DAYS
from foxhunt_rt.formatting import in_prose
from foxhunt_rt.market.bars import Floats, Indices, Mask

Side = Literal["below", "within", "above"]

_Z = NormalDist().inv_cdf(0.975)
_TRADE_FACTOR = 2  # by which the pace of trading may change, before the luck of a count


@dataclass(frozen=True, eq=False)
class Term:
    """One agent's part of an account's steps."""

    steps: Mask  # in which its decisions were traded
    is_unseen: Mask  # those after all that it was trained on
    tested: Tested | None
    stake: Floats | float  # what its tests' returns are shares of here
    why_no_range: str

    @property
    def judged(self) -> Mask:
        return self.steps & self.is_unseen & (not self.why_no_range)


@dataclass(frozen=True, eq=False)
class Range:
    """Running totals. A step that is not judged moves all four alike."""

    actual: Floats
    middle: Floats
    low: Floats
    high: Floats

    @property
    def side(self) -> Side:
        """At the last step."""
        rounding, actual = 1e-9 * np.abs(self.actual).max(), self.actual[-1]
        if actual < self.low[-1] - rounding:
            return "below"
        return "above" if actual > self.high[-1] + rounding else "within"


@dataclass(frozen=True, eq=False)
class Expectation:
    profit: Range  # in money
    trades: Range  # that have closed
    judged: Mask
    days: int  # of trading, that have judged steps

    @classmethod
    def of(cls, account: Account, exits: Indices, terms: Sequence[Term]) -> Self:
        """`exits` counts the trades that closed at each step."""
        judged = np.logical_or.reduce([term.judged for term in terms])
        gains, luck, paces, error = np.zeros((4, len(judged)))
        for term in terms:
            if not (tested := term.tested):
                continue
            stakes, spread = term.judged * term.stake, max(tested.return_std, tested.long_run_std)
            gains += stakes * tested.mean_return
            luck += np.cumsum(np.square(stakes * spread))
            # The tests' mean is itself a guess. Agents' tests share bars, so their errors add up.
            error += np.cumsum(stakes) * spread / math.sqrt(tested.bars)
            paces += term.judged * tested.trades / tested.bars

        def around(actual: Floats, middle: Floats, low: Floats, high: Floats) -> Range:
            rest = np.cumsum(actual * ~judged)
            return Range(np.cumsum(actual), rest + middle, rest + low, rest + high)

        gain, reach, count = np.cumsum(gains), _Z * np.sqrt(luck + error**2), np.cumsum(paces)
        # The root of a count of chance events has a spread of one half.
        fewest = np.square((np.sqrt(count / _TRADE_FACTOR) - _Z / 2).clip(0))
        most = np.square(np.sqrt(count * _TRADE_FACTOR) + _Z / 2) * (np.cumsum(judged) > 0)
        return cls(
            around(account.cash, gain, gain - reach, gain + reach),
            around(exits.astype(float), count, fewest, most),
            judged,
            int(np.count_nonzero(account.daily(judged.astype(float)))),
        )

    @property
    def is_short(self) -> bool:
        return self.days < FEW_DAYS


def why_no_range(tested: Tested | None, config: Config, trained_with: Mapping[str, Any]) -> str:
    """`trained_with` has the settings of its tests that are not those of `config`."""
    if not tested:
        return (
            "its file does not say what its tests showed, since it was stored by an earlier "
            "release or rescued from a failed fold"
        )
    of_size = ["sizing"]
    if config.sizing == "risk":
        of_size += ["instrument_risk", "volatility_target", "max_leverage"]
    elif trained_with.get("capital", config.capital):  # which does not follow a unit's worth
        of_size += ["point_value", "instruments"]
    if changed := [key for key in of_size if key in trained_with]:
        return f"its positions are not sized as in its tests: {in_prose(changed)} changed"
    return ""


def bars_to_tell(tested: Tested) -> int | None:
    """After which the tests' mean profit would be twice the luck of the market."""
    if tested.mean_return <= 0:
        return None
    return math.ceil((_Z * max(tested.return_std, tested.long_run_std) / tested.mean_return) ** 2)
