import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foxhunt_rt import Config
from foxhunt_rt.evaluation.account import Accounts
from foxhunt_rt.evaluation.verdict import judge
from support.lone import account_of

# Whole prices and positions, so that the cash is exact. The prices swing a hundredfold, where the
# sum of the bars' returns often has the other sign.
BARS = st.lists(st.tuples(st.integers(1, 100), st.integers(-1, 1)), min_size=2, max_size=40)


def accounts(close, held, **settings):
    time = np.datetime64("2020", "ns") + np.arange(len(close)) * np.timedelta64(1, "D")
    moves, config = np.diff(close, prepend=close[0]), Config(**settings)
    agent, flat, holder = (account_of(time, close, units * moves, config) for units in (held, 0, 1))
    return Accounts(agent, {"flat": flat, "buy_and_hold": holder})


@settings(max_examples=300, derandomize=True, deadline=None)
@given(BARS, st.sampled_from([None, 1e6]), st.sampled_from([1, 500]), st.booleans())
@example([(100, 1), (10, 1), (90, 1)], None, 500, True)
def test_no_sentence_says_made_money_of_a_loss_or_lost_money_of_a_gain(
    bars, capital, trades, unseen
):
    close, held = np.array(bars, float).T
    cash = np.cumsum(held[1:] * np.diff(close))
    is_ruined = cash.min() <= -(capital or close[0])
    verdict = judge(accounts(close, held, capital=capital), trades, out_of_sample=unseen)

    assert ("ruined" in verdict.headline) == is_ruined
    assert ("made money" in verdict.headline) == (cash[-1] > 0 and not is_ruined)
    assert ("lost money" in verdict.headline) == (cash[-1] < 0 and not is_ruined)
    assert ("return of -" in verdict.balance) == (cash[-1] < 0)
    if verdict.tone == "good":
        assert cash[-1] > max(close[-1] - close[0], 0)


@pytest.mark.parametrize(
    ("size", "words"), [(0.01, "not compared"), (100, "not compared"), (1, "could be luck")]
)
def test_to_hold_more_or_less_than_buy_and_hold_is_neither_to_beat_it_nor_to_trail_it(size, words):
    verdict = judge(
        accounts(np.arange(100.0, 200), size, positions=(0, size)), 500, out_of_sample=True
    )
    assert words in verdict.headline
    assert ("buy_and_hold" in verdict.judged) == (size == 1)


@pytest.mark.parametrize("dust", [-1e-14, 1e-14])
def test_rounding_is_neither_a_gain_nor_a_loss(dust):
    verdict = judge(accounts(np.array([100.0, 101]), dust), 1, out_of_sample=True)
    assert "broke even" in verdict.headline
