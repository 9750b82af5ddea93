"""Whether one test's lead over a baseline can be told from the luck of its days."""

import math
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.research.report.evidence import Evidence
from foxhunt_rt.research.statistics import count_days
from foxhunt_rt.research.study.inference import ERROR_RATE, block_of_each, count_blocks


@dataclass(frozen=True)
class Lead:
    baseline: float  # its net return
    difference: float
    reach: float  # of the interval, to either side

    @property
    def is_clear(self) -> bool:
        return abs(self.difference) > self.reach


def leads(evidence: Evidence) -> dict[str, Lead]:
    """Student's interval over a study's blocks of time, at Bonferroni's level."""
    returns = evidence.first.bars["net_return"].to_numpy()
    blocks = count_blocks(count_days(evidence.time), len(returns))
    block = block_of_each(len(returns), blocks)
    confidence = 1 - ERROR_RATE / len(evidence.baselines)
    found = {}
    for key, baseline in evidence.baselines.items():
        parts, reach = np.bincount(block, returns - baseline), math.inf
        if blocks > 1:
            reach = critical_t(blocks - 1, confidence) * math.sqrt(blocks * parts.var(ddof=1))
        found[key] = Lead(float(baseline.sum()), float(parts.sum()), reach)
    return found


def critical_t(freedom: int, confidence: float) -> float:
    """Two-sided. To import SciPy for this would take longer than the whole report."""
    # With t = sqrt(freedom) tan(angle), the density of the angle is a power of its cosine.
    angles = np.linspace(0, math.pi / 2, 4097)
    mass = np.append(0, np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(np.interp(confidence * mass[-1], mass, angles))
