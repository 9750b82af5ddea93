"""Paper trading says when its answers deserve doubt."""

from dataclasses import replace

import pandas as pd
import pytest

from foxhunt_rt import PaperTrader
from foxhunt_rt.market.bars import PRICES
from workflows.paper.desk import FIRST, messages, without


def only_warning(trader):
    (warning,) = trader.warnings
    return warning


def later(bar, **delta):
    return bar | {"time": pd.Timestamp(bar["time"]) + pd.Timedelta(**delta)}


def scaled(bar, factor):
    return bar | {name: bar[name] * factor for name in PRICES}


def test_a_warmed_feed_out_of_sample_gets_no_warning(trader, feed):
    for bar in feed[:15]:
        trader.step(bar)
    assert trader.warnings == ()


@pytest.mark.parametrize(
    ("first", "warning"),
    [(FIRST - 100, "need 288 earlier bars to warm up, and have 100"), (200, "starts later")],
)
def test_too_little_history_is_warned_of(agent, bars, folder, first, warning):
    with PaperTrader(agent, folder, bars[first:FIRST]) as trader:
        assert warning in only_warning(trader)


def test_bars_that_the_agent_has_seen_are_warned_of_once_and_at_each_opening(
    agent, bars, folder, caplog
):
    with PaperTrader(agent, folder, bars[:400]) as trader:
        for bar in messages(bars[400:403]):
            trader.step(bar)
        assert "not out of sample" in only_warning(trader)
    PaperTrader(agent, folder).close()
    assert caplog.messages == [only_warning(trader)] * 2


def test_bars_from_before_the_training_are_warned_of(agent, bars, folder):
    with PaperTrader(agent, folder) as trader:
        trader.step(messages(bars[:1])[0])
        assert any("trained on later bars" in warning for warning in trader.warnings)


def test_other_order_flow_is_warned_of_and_the_feeds_is_left_out(agent, bars, folder, feed):
    with PaperTrader(agent, folder, replace(bars[:FIRST], taker_buy_volume=None)) as trader:
        assert "'taker_buy_volume' in training and is 'estimated' here" in only_warning(trader)
        answer = trader.step(feed[0])
        assert "had no taker_buy_volume" in trader.warnings[-1]
        assert trader.step(without(feed[0], "taker_buy_volume")) == answer


def test_a_first_bar_without_history_is_judged_as_a_history_is(agent, folder, feed):
    with PaperTrader(agent, folder, cost_bps=0) as trader:
        trader.step(without(feed[0], "volume", "taker_buy_volume"))
        for words in ("have 0", "Costs are zero", "'estimated' here", "has no volume"):
            assert any(words in warning for warning in trader.warnings)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda bar: scaled(bar, 1.03), "unmarked futures roll"),
        (lambda bar: later(scaled(bar, 0.1), days=1), "has a jump"),
        (lambda bar: later(bar, days=8), "hole of more than a week"),
        (lambda bar: bar | {"high": bar["low"]}, "was widened"),
        (lambda bar: bar | {"time": bar["time"].removesuffix("+00:00")}, "taken as UTC"),
    ],
)
def test_a_legal_but_odd_bar_is_traded_with_a_warning(trader, feed, change, warning):
    trader.step(change(feed[0]))
    assert warning in only_warning(trader)


def test_a_marked_roll_is_no_jump_but_a_running_total_is_warned_of(trader, feed):
    trader.step(scaled(feed[0], 1.03) | {"adjustment": 0.03 * feed[0]["open"]})
    assert trader.warnings == ()
    trader.step(scaled(feed[1], 1.03) | {"adjustment": 1e-6})
    assert "Consecutive bars have an adjustment" in only_warning(trader)


def test_a_feed_of_longer_bars_is_warned_of(trader, feed):
    for bar in feed[2:30:3]:
        assert trader.warnings == ()
        trader.step(bar)
    assert "900 seconds apart" in only_warning(trader)
