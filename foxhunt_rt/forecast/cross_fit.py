"""Fitting a forecaster, and finding out on bars that it has not seen how far to trust it.

The bars are cut into blocks in time. Each block is forecast by a member that was screened and
fitted on the others. The last member takes them all, and is the one that is kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from foxhunt_rt.forecast._terms import term_values
from foxhunt_rt.forecast.forecaster import Forecaster
from foxhunt_rt.forecast.posterior import Moments, weights_of
from foxhunt_rt.forecast.sample import Sample, Skill, root_mean_square
from foxhunt_rt.forecast.screening import Blocks, Reader, candidates
from foxhunt_rt.forecast.terms import inputs_of, is_plain
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Window

BLOCKS = 5
_MEMBERS = ~np.eye(BLOCKS + 1, BLOCKS, dtype=bool)  # which blocks each is fitted on
_FEWEST_STRETCHES, _LONGEST_STRETCH = 8, 8192  # of a block

_TRUST = 2.0  # squared standard errors of evidence that a part needs no more shrinking
_LEAST_SKILL = 0.35  # of the reach of its interval, which noise passes about one time in six
_NEGLIGIBLE = 1e-3  # of the largest term's size


class Shrinkage(TypedDict):
    """The share of each part that held up on the held-out blocks."""

    broad: float
    few: float


@dataclass(frozen=True, eq=False)
class Fit:
    forecaster: Forecaster
    held_out: np.ndarray  # by row: the forecast of the member that did not see it, or else zero
    skill: Skill | None  # of those members, before that decided anything
    shrinkage: Shrinkage


def cross_fit(
    features: Features, scaler: Scaler, window: Window, tick: Callable[[], None] = lambda: None
) -> Fit:
    """It reads no bar outside the window, and calls `tick` often."""
    sample = Sample.of(window, features.sigma)
    stretches = max(_FEWEST_STRETCHES, len(sample) // BLOCKS // _LONGEST_STRETCH)
    blocks = [list(block.cut(stretches)) for block in sample.cut(BLOCKS)]

    def read(stretch: Sample) -> np.ndarray:
        tick()
        return inputs_of(features.values[stretch.rows], scaler)

    chosen = candidates(blocks, read, _MEMBERS)
    terms = np.unique(np.concatenate(chosen))
    moments = _moments(blocks, read, terms)
    weights = np.zeros((len(_MEMBERS), 2, len(terms)))
    for member, own in enumerate(map(terms.searchsorted, chosen)):
        gram, scores, variances, plain = (each[_MEMBERS[member]].sum(axis=0) for each in moments)
        known = Moments(gram[np.ix_(own, own)], scores[own], variances[own], plain)
        weights[member][:, own] = weights_of(terms[own], known)

    parts = np.concatenate(
        [values @ weights[block].T for block, _, values in _walk(blocks, read, terms)]
    )
    skill, shares = sample.skill(parts.sum(axis=1), cross_fitted=True), _shares(sample, parts)
    if not skill or skill["correlation"] < _LEAST_SKILL * np.ptp(skill["interval"]) / 2:
        shares[:] = 0
    held_out = np.zeros(len(features.sigma), np.float32)
    held_out[sample.rows] = parts @ shares

    final = shares @ weights[-1]
    sizes = np.abs(final) * np.sqrt(np.diag(moments.gram.sum(axis=0)).clip(0) / len(sample))
    kept = sizes > _NEGLIGIBLE * sizes.max()
    forecaster = Forecaster(terms[kept], final[kept], sizes[kept], root_mean_square(parts @ shares))
    return Fit(forecaster, held_out, skill, {"broad": float(shares[0]), "few": float(shares[1])})


def _walk(
    blocks: Blocks, read: Reader, terms: np.ndarray
) -> Iterator[tuple[int, Sample, np.ndarray]]:
    """Each stretch in turn, with its block's number and the terms' values."""
    last = max(each.instruments.max(initial=0) for block in blocks for each in block)
    memory = np.zeros((last + 1, len(terms)))
    for number, block in enumerate(blocks):
        for stretch in block:
            yield number, stretch, term_values(read(stretch), terms, memory, stretch.instruments)


def _moments(blocks: Blocks, read: Reader, terms: np.ndarray) -> Moments:
    """With a row for each block."""
    count, plain = len(terms), np.flatnonzero(is_plain(terms))
    shapes = (count, count), (count,), (count,), (len(plain), len(plain))
    moments = Moments(*(np.zeros((BLOCKS, *shape)) for shape in shapes))
    for block, stretch, values in _walk(blocks, read, terms):
        products = stretch.sums(values * stretch.returns.astype(np.float32)[:, None])
        of_plain = products[:, plain]
        moments.gram[block] += stretch.gram(values)
        moments.scores[block] += products.sum(axis=0)
        moments.variances[block] += np.einsum("ij,ij->j", products, products)
        moments.covariance[block] += of_plain.T @ of_plain
    return moments


def _shares(sample: Sample, parts: Floats) -> Floats:
    """The slope of the returns on each held-out part, within 0 and 1."""
    gram = sample.gram(parts) + _TRUST * np.eye(2)
    return np.asarray(np.linalg.solve(gram, sample.returns @ parts + _TRUST).clip(0, 1))
