"""Fitting a forecaster, and finding out on bars that it has not seen how far to trust it.

The bars are cut into blocks in time. Each block is forecast by a member that was screened and
fitted on the others. The last member takes them all, and is the one that is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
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

Walk = Callable[[], Iterator[tuple[Sample, np.ndarray]]]  # a block's stretches, and terms' values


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
    features: Features,
    scaler: Scaler,
    window: Window,
    tick: Callable[[], None] = lambda: None,
    threads: int = 1,
) -> Fit:
    """It reads no bar outside the window, and calls `tick` often. `threads` changes no bit."""
    sample = Sample.of(window, features.sigma)
    stretches = max(_FEWEST_STRETCHES, len(sample) // BLOCKS // _LONGEST_STRETCH)
    blocks = [list(block.cut(stretches)) for block in sample.cut(BLOCKS)]

    def read(stretch: Sample) -> np.ndarray:
        tick()
        return inputs_of(features.values[stretch.rows], scaler)

    def fit_member(member: np.ndarray, own: np.ndarray) -> Floats:
        gram, scores, variances, plain = (each[member].sum(axis=0) for each in moments)
        known = Moments(gram[np.ix_(own, own)], scores[own], variances[own], plain)
        weights = np.zeros((2, len(terms)))
        weights[:, own] = weights_of(terms[own], known)
        return weights

    def held_out_parts(walk: Walk, weights: Floats) -> Floats:
        return np.concatenate([values @ weights.T for _, values in walk()])

    with ThreadPoolExecutor(threads, "foxhunt_rt-fit") as pool:
        chosen = candidates(blocks, read, _MEMBERS, pool)
        terms = np.unique(np.concatenate(chosen))
        walks = _walks(blocks, read, terms, pool)
        by_block = pool.map(partial(_moments, terms), walks)
        moments = Moments(*map(np.array, zip(*by_block, strict=True)))
        weights = list(pool.map(fit_member, _MEMBERS, map(terms.searchsorted, chosen)))
        parts = np.concatenate(list(pool.map(held_out_parts, walks, weights)))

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


def _walks(blocks: Blocks, read: Reader, terms: np.ndarray, threads: Executor) -> list[Walk]:
    """One for each block. Only the averaged terms need the blocks before it."""
    count = 1 + max(each.instruments.max(initial=0) for block in blocks for each in block)
    is_averaged = terms["span"] > 1
    averaged = terms[is_averaged]

    def walk(block: Sequence[Sample], memory: Floats) -> Iterator[tuple[Sample, np.ndarray]]:
        memory = memory.copy()
        for stretch in block:
            yield stretch, term_values(read(stretch), terms, memory, stretch.instruments)

    def own_part(block: Sequence[Sample]) -> tuple[Floats, Floats]:
        """What it adds to each instrument's means, and the share of the earlier ones that lasts."""
        means, bars = np.zeros((count, len(averaged))), np.zeros((count, 1))
        for stretch in block:
            term_values(read(stretch), averaged, means, stretch.instruments)
            bars[:, 0] += np.bincount(stretch.instruments, minlength=count)
        return means, (1 - 2 / (averaged["span"] + 1)) ** bars

    memories = np.zeros((BLOCKS, count, len(terms)))
    for index, (added, lasting) in enumerate(threads.map(own_part, blocks[:-1])):
        memories[index + 1][:, is_averaged] = memories[index][:, is_averaged] * lasting + added
    return [partial(walk, *each) for each in zip(blocks, memories, strict=True)]


def _moments(terms: np.ndarray, walk: Walk) -> Moments:
    count, plain = len(terms), np.flatnonzero(is_plain(terms))
    shapes = (count, count), (count,), (count,), (len(plain), len(plain))
    gram, scores, variances, covariance = map(np.zeros, shapes)
    for stretch, values in walk():
        products = stretch.sums(values * stretch.returns.astype(np.float32)[:, None])
        of_plain = products[:, plain]
        gram += stretch.gram(values)
        scores += products.sum(axis=0)
        variances += np.einsum("ij,ij->j", products, products)
        covariance += of_plain.T @ of_plain
    return Moments(gram, scores, variances, covariance)


def _shares(sample: Sample, parts: Floats) -> Floats:
    """The slope of the returns on each held-out part, within 0 and 1."""
    gram = sample.gram(parts) + _TRUST * np.eye(2)
    return np.asarray(np.linalg.solve(gram, sample.returns @ parts + _TRUST).clip(0, 1))
