"""Whether a difference can be told from the luck of the days, and from that of the seeds."""

import math
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.evaluation.statistics import student_quantile
from foxhunt_rt.market.bars import Floats, Indices

ERROR_RATE = 0.05  # the chance of any wrong verdict in a study whose arms do not differ
POWER = 0.8
_FEWEST_BLOCKS = 5


@dataclass(frozen=True)
class Uncertainty:
    reach: float  # of the interval, to either side
    smallest_effect: float  # that would get a verdict with probability POWER


@dataclass(frozen=True)
class Lead:
    baseline: float  # its own total
    difference: float
    reach: float  # of the interval, to either side

    @property
    def is_clear(self) -> bool:
        return abs(self.difference) > self.reach


def count_blocks(days: int, bars: int) -> int:
    """Root-n blocks of root-n days, so that dependence between days stays within a block."""
    return min(max(round(math.sqrt(days)), _FEWEST_BLOCKS), bars)


def block_of_each(bars: int, blocks: int) -> Indices:
    return np.arange(bars) * blocks // bars


def lead_over(baseline: Floats, returns: Floats, blocks: int, comparisons: int) -> Lead:
    """Of one seed: Student's interval over the blocks, at Bonferroni's level."""
    parts, reach = np.bincount(block_of_each(len(returns), blocks), returns - baseline), math.inf
    if blocks > 1:
        error = math.sqrt(blocks * parts.var(ddof=1))
        reach = student_quantile(blocks - 1, 1 - ERROR_RATE / comparisons / 2) * error
    return Lead(float(baseline.sum()), float(parts.sum()), reach)


def effective_count(weights: Floats) -> float:
    """Kish's: how many equal weights would give as steady a mean. Some weight is above zero."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def uncertainty(
    parts: Floats, comparisons: int, effective: tuple[float, float] | None = None
) -> Uncertainty:
    """Of the mean over seeds of the sum over blocks, where `parts` is (seeds, blocks).

    This is two-way random effects. More seeds average away their own luck, but never that of the
    history, which they all share. The degrees of freedom are Satterthwaite's, and the level is
    Bonferroni's.

    Where a few seeds or blocks outweigh the rest in a pooled mean, they pull it to themselves and
    so hide their own spread. `effective` then says how many of each there are in effect.
    """
    seeds, blocks = parts.shape
    seed_count, block_count = effective or parts.shape
    totals, means = parts.sum(axis=1), parts.mean(axis=0)
    residuals = parts - means - (totals - totals.mean())[:, None] / blocks
    by_seed = float(totals.var()) / seeds * seed_count / (seed_count - 1)
    by_block = float(means.var()) * blocks * block_count / (block_count - 1)
    # What is peculiar to one seed in one block is in both of those.
    twice = blocks * float(np.square(residuals).sum()) / (seeds * (seeds - 1) * (blocks - 1))
    variance = max(by_seed + by_block - twice, by_seed, by_block)
    if variance == 0:
        return Uncertainty(0.0, 0.0)

    doubt = (by_seed / variance) ** 2 / (seed_count - 1)
    doubt += (by_block / variance) ** 2 / (block_count - 1)
    freedom = max(1 / doubt, min(seed_count, block_count) - 1)
    critical = student_quantile(freedom, 1 - ERROR_RATE / comparisons / 2)
    error = math.sqrt(variance)
    return Uncertainty(critical * error, (critical + student_quantile(freedom, POWER)) * error)
