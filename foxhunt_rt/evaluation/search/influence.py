"""Which of the varied settings mattered to the trials' scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foxhunt_rt.evaluation.search.ranking import Choice

_GROUPS = 4  # that the values of a range are cut into


@dataclass(frozen=True)
class Group:
    """Trials with the same value of a setting, or with neighbouring ones."""

    low: Any
    high: Any
    sharpe: float  # their mean


@dataclass(frozen=True)
class Influence:
    setting: str
    share: float  # of the variance of the trials' scores, beyond what chance would explain
    best: Group
    worst: Group


def influences(folds: Sequence[Choice]) -> list[Influence]:
    """The greatest first. A trial's score is its mean over the folds, if it has one in each."""
    scores = np.array([[trial["sharpe"] for trial in fold["trials"]] for fold in folds], float)
    sharpes = pd.Series(scores.mean(axis=0)).dropna()
    if sharpes.nunique() < 2:
        return []
    settings = pd.DataFrame([trial["settings"] for trial in folds[0]["trials"]], dtype=object)
    found = (_influence(key, settings[key][sharpes.index], sharpes) for key in settings)
    return sorted(filter(None, found), key=lambda each: -each.share)


def _influence(setting: str, values: pd.Series, sharpes: pd.Series) -> Influence | None:
    """The share is Kelley's epsilon squared."""
    is_range = values.nunique() > _GROUPS and all(isinstance(v, int | float) for v in values)
    keys = pd.qcut(values.astype(float).rank(method="dense"), _GROUPS) if is_range else None
    grouped = sharpes.groupby(values.map(str) if keys is None else keys, observed=True)
    if not 1 < grouped.ngroups < len(sharpes):
        return None
    within = np.square(sharpes - grouped.transform("mean")).sum() / (len(sharpes) - grouped.ngroups)
    groups = []
    for _, own in grouped:
        alike = sorted(values[own.index]) if is_range else [*values[own.index]]
        groups.append(Group(alike[0], alike[-1], float(own.mean())))
    worst, *_, best = sorted(groups, key=lambda group: group.sharpe)
    return Influence(setting, max(float(1 - within / sharpes.var()), 0.0), best, worst)
