"""Each arm's figures, and its verdicts against the reference."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, variance

import numpy as np

from foxhunt_rt.evaluation.baselines import TRADING
from foxhunt_rt.evaluation.deflated_sharpe import deflated_sharpe
from foxhunt_rt.evaluation.intervals import effective_count, uncertainty
from foxhunt_rt.evaluation.study.replicates import Replicate
from foxhunt_rt.evaluation.study.summary import METRICS, Arm, ArmSummary, Comparison, Effect, Metric
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.ops.constants import COST_KINDS

FEWEST_SEEDS = 5
FEWEST_TRADES = 20  # a seed, on average, for a verdict on WR
FEWEST_IN_EFFECT = 3  # seeds, and blocks, over which those trades are spread

_TOTALS = ("gross", "traded", *TRADING, *COST_KINDS)

Results = Mapping[Arm, Mapping[int, Replicate]]  # the replicates that finished, by their number


def summarise_arms(results: Results) -> Iterator[ArmSummary]:
    # An arm that stays flat is still a trial, with a ratio of zero. A leak is no trial.
    ratios = [
        _mean(each.track.sharpe if each.track else 0.0 for each in replicates.values()) or 0.0
        for arm, replicates in results.items()
        if not arm.leaks
    ]
    spread = variance(ratios) if len(ratios) > 1 else 0.0
    for arm, numbered in results.items():
        replicates = list(numbered.values())
        summaries = [each.summary for each in replicates]
        totals = {name: _mean(each.totals.get(name) for each in replicates) for name in _TOTALS}
        baselines = replicates[0].baselines if replicates else {}  # no seed bears on them
        trades = sum(each.trades.sum() for each in replicates)
        deflated = [
            deflated_sharpe(each.track, len(ratios), spread)
            if each.track and not arm.leaks
            else None
            for each in replicates
        ]
        yield {
            "name": arm.name,
            "leak": arm.leaks,
            "settings": arm.settings,
            "config": arm.config.model_dump(mode="json"),
            "capital": summaries[0]["capital"] if summaries else None,
            "total_return": _mean(each["total_return"] for each in summaries),
            "annual_return": _mean(each["annual_return"] for each in summaries),
            "equity_drawdown": _mean(each["equity_drawdown"] for each in summaries),
            "ruined": any(each["ruined"] for each in summaries),
            "net_return": _mean(each["net_return"] for each in summaries),
            "sharpe": _mean_with_zeros([each["sharpe"] for each in summaries]),
            "trades": _mean(each["trades"] for each in summaries),
            "win_rate": _ratio(sum(each.wins.sum() for each in replicates), trades),
            "gross_win_rate": _ratio(sum(each.gross_wins.sum() for each in replicates), trades),
            "aux_dir_acc": _mean(each["aux_dir_acc"] for each in summaries),
            "baselines": {"flat": 0.0, **{key: totals[key] for key in TRADING}},
            "flat": baselines.get("flat"),
            "buy_and_hold": baselines.get("buy_and_hold"),
            "momentum": baselines.get("momentum"),
            "ridge": baselines.get("ridge"),
            "banded": baselines.get("banded"),
            "costs": {kind: totals[kind] for kind in COST_KINDS},
            "break_even_bps": _ratio(1e4 * (totals["gross"] or 0), totals["traded"]),
            "deflated_sharpe": _mean_with_zeros(deflated),
            "replicates": summaries,
        }


def compare_arms(results: Results, *metrics: Metric) -> Iterator[Comparison]:
    reference, *others = results
    for arm in others:
        shared = sorted(results[arm].keys() & results[reference].keys())
        sides = {side: [results[side][number] for number in shared] for side in (arm, reference)}
        for metric in metrics:
            yield _compare(sides, metric, len(METRICS) * len(others))


def _compare(
    sides: Mapping[Arm, Sequence[Replicate]], metric: Metric, comparisons: int
) -> Comparison:
    arm, reference = sides
    seeds = len(sides[arm])
    ours, theirs = (_parts(replicates, metric) for replicates in sides.values())
    difference = interval = smallest = None
    if ours is not None and theirs is not None:
        difference = float((ours - theirs).sum(axis=1).mean())

    verdict: Effect = "inconclusive"
    if seeds < FEWEST_SEEDS:
        reason = f"A verdict needs {FEWEST_SEEDS} seeds that finished, and there are {seeds}."
    elif metric == "win_rate" and (shortage := next(_shortages(sides), None)):
        reason = shortage
    else:
        assert ours is not None and theirs is not None and difference is not None
        effective = _effective(sides.values()) if metric == "win_rate" else None
        spread = uncertainty(ours - theirs, comparisons, effective)
        interval = [difference - spread.reach, difference + spread.reach]
        smallest = spread.smallest_effect or None  # arms that did the same show nothing of it
        if abs(difference) > spread.reach:
            verdict = "helps" if difference > 0 else "hurts"
            reason = "The luck of seeds and days does not explain it."
        elif spread.reach:
            reason = "The luck of seeds and days could explain it."
        elif any(_trades(replicates).any() for replicates in sides.values()):
            reason = "The two did exactly the same."
        else:
            reason = "Neither made a trade, so their difference was never put to the test."
    return {
        "arm": arm.name,
        "reference": reference.name,
        "metric": metric,
        "difference": difference,
        "interval": interval,
        "smallest_effect": smallest,
        "verdict": verdict,
        "reason": reason,
        "seeds": seeds,
        "paired": arm.config.seed == reference.config.seed,
        "leak": arm.leaks or reference.leaks,
    }


def _parts(replicates: Sequence[Replicate], metric: Metric) -> Floats | None:
    """(seeds, blocks), such that the metric is the mean over seeds of the sum over blocks."""
    if metric != "win_rate":
        return np.array([each.returns[metric] for each in replicates]) if replicates else None
    wins = np.array([each.wins for each in replicates])
    trades = _trades(replicates)
    if not trades.any():
        return None
    # A ratio of sums, to first order about its value.
    rate = wins.sum() / trades.sum()
    return np.asarray(rate / wins.shape[1] + (wins - rate * trades) * len(wins) / trades.sum())


def _trades(replicates: Sequence[Replicate]) -> Floats:
    """(seeds, blocks)."""
    return np.array([each.trades for each in replicates])


def _effective(sides: Iterable[Sequence[Replicate]]) -> tuple[float, float]:
    """How many seeds and blocks hold the trades in effect, on whichever side has fewer."""
    trades = [_trades(replicates) for replicates in sides]
    seeds, blocks = (min(effective_count(each.sum(axis)) for each in trades) for axis in (1, 0))
    return seeds, blocks


def _shortages(sides: Mapping[Arm, Sequence[Replicate]]) -> Iterator[str]:
    """Why each arm that cannot have a verdict on its win rate cannot."""
    for arm, replicates in sides.items():
        trades = _trades(replicates).sum(axis=1)
        if trades.mean() < FEWEST_TRADES or np.count_nonzero(trades) < FEWEST_SEEDS:
            yield (
                f"{arm.name} traded in {np.count_nonzero(trades)} of {len(trades)} seeds, and made "
                f"{trades.mean():,.1f} trades a seed. A win rate needs {FEWEST_SEEDS} seeds that "
                f"trade, and {FEWEST_TRADES} trades a seed."
            )
        elif min(effective := _effective([replicates])) < FEWEST_IN_EFFECT:
            seeds, blocks = np.floor(10 * np.array(effective)) / 10  # 2.96 must not read as 3.0
            yield (
                f"The trades of {arm.name} bunch together: in effect they come from {seeds} seeds "
                f"and {blocks} blocks of time. A win rate needs {FEWEST_IN_EFFECT} of each."
            )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _mean_with_zeros(values: Sequence[float | None]) -> float | None:
    """A seed that stayed flat counts as zero, or one lucky seed would speak for its whole arm."""
    known = [value for value in values if value is not None]
    return sum(known) / len(values) if known else None


def _ratio(part: float, whole: float | None) -> float | None:
    return float(part / whole) if whole else None
