import numpy as np
import pytest

from foxhunt_rt import Config
from foxhunt_rt.agent import tested
from foxhunt_rt.evaluation.account import Account
from foxhunt_rt.evaluation.expectation import Expectation, Term

STEPS = 200
FLAT = Account.flat(np.arange(STEPS).astype("M8[D]").astype("M8[ns]"), Config(), 1000.0, None)
ALL, NO_EXITS = np.ones(STEPS, bool), np.zeros(STEPS, int)


def term(mean, spread, bars=100, trades=0, steps=ALL, is_unseen=ALL):
    shown = tested.Tested(bars, mean, spread, spread, 10, 1000.0, trades, 1)
    return Term(steps, is_unseen, shown, 1000.0, "")


def test_the_range_holds_19_in_20_though_the_tests_were_short():
    rng, sides = np.random.default_rng(0), []
    for _ in range(2000):
        test, live = np.split(rng.normal(0.001, 0.01, 100 + STEPS), [100])
        terms = [term(test.mean(), test.std(ddof=1))]
        sides.append(Expectation.of(FLAT.making(live, 1000 * live), NO_EXITS, terms).profit.side)
    assert sides.count("within") / len(sides) == pytest.approx(0.95, abs=0.015)


def test_each_agent_brings_its_own_range_and_seen_steps_are_not_judged():
    step, cash = np.arange(STEPS), np.full(STEPS, 7.0)
    terms = [
        term(0.001, 0, trades=10, steps=step < 50),
        term(0.002, 0, trades=50, steps=step >= 50, is_unseen=step >= 180),
    ]
    expected = Expectation.of(FLAT.making(cash, cash), NO_EXITS, terms)
    assert expected.profit.middle[-1] == pytest.approx(50 * 1 + 130 * 7 + 20 * 2)
    assert (expected.trades.middle[-1], expected.days) == (pytest.approx(15), 70)
    assert (expected.profit.side, expected.trades.side) == ("above", "below")
