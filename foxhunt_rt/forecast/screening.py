"""From several hundred thousand possible terms to about two hundred that are worth fitting.

A term's score is its sum of products with the returns, over the spread of that sum from one
stretch of bars to the next. A sum over the terms' averages is one over the returns' averages
looking ahead, so no term has to be worked out. Scores only rank, and the fit judges anew.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from foxhunt_rt.forecast._terms import bin_sums, term_values
from foxhunt_rt.forecast.sample import Sample
from foxhunt_rt.forecast.terms import DAY, HOUR, INPUTS, ONE, REACH, SPANS, make_terms, slot_of
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import divide

Blocks = Sequence[Sequence[Sample]]  # each in stretches
Reader = Callable[[Sample], np.ndarray]  # gives a stretch's inputs
Parent = tuple[int, int]  # an input that is tried under every gate, and its place in SPANS

# How many of each kind go on.
_PAIRS, _AVERAGED_PAIRS, _AVERAGED_FEATURES = 24, 8, 12
_GATES, _GATED_FEATURES, _AVERAGED_GATES = 16, 16, 12
_LEADERS = 3  # of the features and of the pairs, whose inputs become parents

# A level or the latest bar's direction, at any span, since that is how events show; and trends.
_STANDING_PARENTS = {
    *((each, span) for each in (ONE, slot_of("return_lag_0")) for span in range(len(SPANS))),
    *((slot_of(name), 0) for name in ("trend_16", "trend_256")),
}

_BINS_A_UNIT = 4
_BINS = 2 * REACH * _BINS_A_UNIT


def _all_gates() -> np.ndarray:
    """A row holds rivals: one feature's tails on one side, or the periods that start together."""
    features, tails = np.arange(FEATURE_DIM)[:, None], np.arange(20) / _BINS_A_UNIT
    lengths = np.array([*range(1, 13), 14, 16, 20, 24, 26, 32, 40, 48]) / _BINS_A_UNIT

    def periods(clock: int, start: int, end: int) -> np.ndarray:
        starts = np.arange(start, end, 1 / _BINS_A_UNIT)[:, None]
        return make_terms(gate=clock, low=starts, high=np.minimum(starts + lengths, end))

    above, below = make_terms(gate=features, low=tails), make_terms(gate=features, high=-tails)
    return np.concatenate([above, below, periods(HOUR, -12, 12), periods(DAY, 0, 7)])


_ALL_GATES = _all_gates()
_LOW_EDGES, _HIGH_EDGES = (
    _ALL_GATES["gate"] * (_BINS + 1) + ((_ALL_GATES[end] + REACH) * _BINS_A_UNIT).astype(int)
    for end in ("low", "high")
)


def candidates(blocks: Blocks, read: Reader, members: np.ndarray) -> list[np.ndarray]:
    """For each member, from the blocks that its row of `members` marks, and from no others."""
    ahead = list(map(_returns_ahead, blocks))

    def scores(sums_of: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        totals = []
        for stretches, returns in zip(blocks, ahead, strict=True):
            each = map(sums_of, map(read, stretches), returns)
            totals.append(sum(np.array([sums, sums**2]) for sums in each))
        sums, squares = np.tensordot(members.astype(np.float32), totals, 1).swapaxes(0, 1)
        return divide(np.abs(sums), np.sqrt(squares), 0.0)

    of_pairs = scores(_pair_sums)
    parents = [sorted(_STANDING_PARENTS | _leaders(own[0])) for own in of_pairs]
    everyones = sorted({parent for own in parents for parent in own})
    of_gates = scores(lambda inputs, returns: _gate_sums(inputs, returns, everyones))
    return [
        np.unique(
            np.concatenate(
                [
                    *_best_products(pairs),
                    *_best_gates(gates[..., [*map(everyones.index, own)]], own),
                ]
            )
        )
        for pairs, gates, own in zip(of_pairs, of_gates, parents, strict=True)
    ]


def _returns_ahead(stretches: Sequence[Sample]) -> list[np.ndarray]:
    """Their means over each of SPANS, back from the block's end: the same recursion as a term's."""
    means = make_terms(first=0, second=1, gate=1, span=SPANS)
    memory = np.zeros((max(each.instruments.max(initial=0) for each in stretches) + 1, len(SPANS)))

    def backwards(stretch: Sample) -> np.ndarray:
        inputs = np.column_stack([stretch.returns[::-1], np.ones(len(stretch))]).astype(np.float32)
        return term_values(inputs, means, memory, stretch.instruments[::-1])[::-1]

    return [*map(backwards, stretches[::-1])][::-1]


def _pair_sums(inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """[spans, first, second]."""
    factors = inputs[:, : ONE + 1]
    return np.array([(factors * ahead[:, None]).T @ factors for ahead in returns.T])


def _gate_sums(inputs: np.ndarray, returns: np.ndarray, parents: Sequence[Parent]) -> np.ndarray:
    """[rows of gates, rivals, parents]: how much more a parent earns in a gate than its share."""
    factors, spans = np.array(parents).T
    weights = inputs[:, factors] * returns[:, spans]
    weights -= weights.sum(axis=0) / max(len(weights), 1)
    bins = ((inputs + REACH) * _BINS_A_UNIT).clip(0, _BINS - 1).astype(np.uint8)
    below = np.zeros((INPUTS, _BINS + 1, len(parents)), np.float32)
    np.cumsum(bin_sums(bins, weights, _BINS), axis=1, out=below[:, 1:])
    below = below.reshape(-1, len(parents))
    return np.asarray(below[_HIGH_EDGES] - below[_LOW_EDGES])


def _leaders(scores: np.ndarray) -> set[Parent]:
    alone, in_pairs = _top(scores[:ONE, ONE], _LEADERS), _top(np.triu(scores[:ONE, :ONE]), _LEADERS)
    return {(int(each), 0) for each in np.concatenate([*alone, *in_pairs])}


def _best_products(scores: np.ndarray) -> Iterator[np.ndarray]:
    pairs, longer = np.triu(scores[:, :ONE, :ONE]), np.array(SPANS[1:])
    yield make_terms(np.arange(ONE + 1))
    yield make_terms(*_top(pairs[0], _PAIRS))
    span, first, second = _top(pairs[1:], _AVERAGED_PAIRS)
    yield make_terms(first, second, span=longer[span])
    span, first = _top(scores[1:, :ONE, ONE], _AVERAGED_FEATURES)
    yield make_terms(first, span=longer[span])


def _best_gates(scores: np.ndarray, parents: Sequence[Parent]) -> Iterator[np.ndarray]:
    factors, spans = np.array(parents).T
    for count, kind in (
        (_GATES, (factors == ONE) & (spans == 0)),
        (_GATED_FEATURES, (factors != ONE) & (spans == 0)),
        (_AVERAGED_GATES, spans > 0),
    ):
        row, parent = _top(scores.max(axis=1) * kind, count)
        terms = _ALL_GATES[row, scores[row, :, parent].argmax(axis=1)]
        terms["first"], terms["span"] = factors[parent], np.array(SPANS)[spans[parent]]
        yield terms


def _top(scores: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    return np.unravel_index(np.argpartition(-scores, count, axis=None)[:count], scores.shape)
