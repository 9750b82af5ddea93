"""Panels of what the agent learned, and how much of it held on unseen bars."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

import numpy as np

from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.statistics import wilson_interval
from foxhunt_rt.formatting import counted, listed
from foxhunt_rt.report.axes import Axis, Unit
from foxhunt_rt.report.charts import HALF, chart
from foxhunt_rt.report.marks import Mark, band, level, line, points, whiskers
from foxhunt_rt.report.markup import Content, Html, absent, pair, panel, table, tag
from foxhunt_rt.report.rows import ABOUT_REWARDS
from foxhunt_rt.report.tested import OUTCOMES, Tested

Key = Literal["mean_reward", "aux_dir_acc", "aux_dir_base_rate"]

_WINDOWS: dict[Literal["train", "validation"], tuple[str, str]] = {
    "train": ("seen", "training"),
    "validation": ("unseen", "validation"),
}
_MOST_DOTS = 30  # epochs


def curves(folds: Sequence[FoldSummary]) -> Html:
    """`folds` may be those of many seeds."""
    reward = (
        f"{ABOUT_REWARDS} A gap that widens is memorisation. Validation picked the epoch, so it "
        "flatters too."
    )
    if len(folds) > 1:
        reward += f" Lines are means of {len(folds):,} agents, and bands are their range."
    calls = "How often the agent foretold whether the price would rise."
    if not math.isnan(base := _tested(folds, "aux_dir_base_rate")):
        calls += f" Always calling each test's commoner one would score {base:.1%}."
    return pair(
        _curve("Mean reward by epoch", folds, "mean_reward", "plain", 0, reward),
        _curve("Direction accuracy by epoch", folds, "aux_dir_acc", "percent", 0.5, calls),
    )


def _curve(
    title: str, folds: Sequence[FoldSummary], key: Key, unit: Unit, chance: float, caption: str
) -> Html:
    epochs = np.arange(max(len(fold["epochs"]) for fold in folds)) + 1  # a search may vary them
    marks: list[Mark] = [level(chance, "flat")]
    for window, (style, label) in _WINDOWS.items():
        scores = [[epoch[window][key] for epoch in fold["epochs"]] for fold in folds]
        known = np.ma.masked_invalid(np.array([*zip_longest(*scores)], float).T)
        low, mean, high = (of(axis=0).filled(np.nan) for of in (known.min, known.mean, known.max))
        marks += [band(epochs, low, high, style), line(epochs, mean, f"{style} bold", label)]
        if len(epochs) <= _MOST_DOTS:
            marks.append(points(epochs, mean, style))
    marks.append(level(_tested(folds, key), "agent dashed", "test"))
    x = Axis.around([epochs], "whole", "epoch")
    return panel(title, chart(title, marks, x, unit, HALF), caption)


def _tested(folds: Sequence[FoldSummary], key: Key) -> float:
    known = [score for fold in folds if (score := fold["test"][key]) is not None]
    return sum(known) / len(known) if known else math.nan


def selection(folds: Sequence[FoldSummary]) -> Html | None:
    """`folds` may be those of many seeds, which all select alike."""
    rows = {
        f"Fold {fold['fold']}": listed(names)
        for fold in folds
        if (names := fold["selected_features"]) is not None
    }
    caption = (
        "Those that foretold the next bar's return beyond luck in the training window, alone or in "
        "pairs. The agent began with the others shut."
    )
    return panel("Selected features", table((), rows.items(), "facts"), caption) if rows else None


def calibration(tested: Tested) -> Html:
    title, horizon = "Calibration of the direction forecast", tested.config.horizon
    bars, said, rises = tested.calibration[:, tested.calibration[0] > 0]
    if not len(bars):
        return panel(title, absent("No bar of the test has a known direction."))
    # Labels overlap, seeds share them, and instruments move together.
    samples = np.ceil(bars / horizon / tested.seeds / tested.breadth).astype(int)
    low, high = np.array(list(map(wilson_interval, rises / bars, samples))).T
    marks = [
        line((0, 1), (0, 1), "flat dashed", "perfect"),
        whiskers(said / bars, low, high, "agent"),
        points(said / bars, rises / bars, "agent", "share that rose, with its 95% interval"),
    ]
    x, y = (Axis.around([(0, 1)], "percent", name) for name in ("forecast chance of a rise", ""))
    caption = (
        f"Whether the close was higher {horizon:,} bars later, against the chance that the agent "
        "gave it. Neighbouring forecasts overlap, so the intervals count one sample in "
        f"{horizon:,} bars."
    )
    return panel(title, chart(title, marks, x, y, HALF), caption)


def confusion(tested: Tested) -> Html:
    title, counts = "Forecasts of each trade's outcome", tested.confusion
    if not tested.exits.any():
        return panel(title, absent("There were no trades."))
    if not (total := int(counts.sum())):
        return panel(title, absent("No trade had an outcome still to come at its entry."))
    rows: list[list[Content]] = [
        [name, *(tag("span", f"{n:,}", style=f"--share:{n / counts.max():.2f}") for n in row)]
        for name, row in zip(OUTCOMES, counts, strict=True)
    ]
    head = "Happened", *(f"called {name}" for name in OUTCOMES)
    caption = (
        f"Right at {counts.trace() / total:.1%} of {counted(total, 'entry bar')}. Always calling "
        f"the commonest outcome would score {counts.sum(axis=1).max() / total:.1%}. An outcome is "
        "the target, stop or time limit that the market reached first, whether or not the agent "
        "stayed for it."
    )
    return panel(title, table(head, rows, "confusion"), caption)
