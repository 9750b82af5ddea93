from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.agent.market import Market
from foxhunt_rt.evaluation.skill import is_beyond_luck
from foxhunt_rt.forecast import cross_fit as fitting
from foxhunt_rt.forecast._terms import term_values
from foxhunt_rt.forecast.cross_fit import cross_fit
from foxhunt_rt.forecast.sample import Sample
from foxhunt_rt.forecast.terms import INPUTS, make_terms
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.synthetic import planted_market, planted_universe
from foxhunt_rt.market.universe import Universe, joined
from support.lone import market_of
from support.portfolios import daily, wandering

HOURS = pd.date_range("2020", periods=20_000, freq="h", tz="UTC", name="time")


def fit_on(market, stop):
    window = market.warm(range(stop))
    return cross_fit(market.features, market.scaler(window), window), market.scaler(window)


def agreement(planted, stop):
    """The later forecast's correlation with the truth, the truth's slope on it, and its terms."""
    market = Market(Universe({name: each.bars for name, each in planted.items()}, ""))
    fit, scaler = fit_on(market, stop)
    later = market.universe.window(range(stop, len(market.universe.time)))
    forecast = later.take(fit.forecaster.over(market.universe, market.features.values, scaler))
    truth = later.take(joined(np.roll(p.expected, -1) for p in planted.values()) / market.sigma)
    assert is_beyond_luck(fit.skill)
    both = forecast @ truth
    correlation = both / np.linalg.norm(forecast) / np.linalg.norm(truth)
    return (
        correlation,
        both / (forecast @ forecast),
        fit.forecaster.leading_terms(market.input_names),
    )


@pytest.mark.parametrize(
    ("kind", "ic", "least", "words"),
    [
        ("drift", 0.08, 0.8, "flow_"),
        ("switch", 0.12, 0.7, " x flow_"),
        ("clock", 0.3, 0.9, "a constant from 14:30 to 15:30 UTC"),
        ("premium", 0.05, 0.95, "a constant"),
        ("threshold", 0.3, 0.7, "is beyond +-1."),
        ("event", 0.3, 0.6, "return_lag_0 while volume_1 is"),
        ("opening", 0.4, 0.85, "from 08:00 to 10:00 UTC"),
    ],
)
def test_each_kind_of_edge_is_found_at_about_its_true_size(kind, ic, least, words):
    """The features show some kinds only roughly."""
    correlation, slope, terms = agreement({kind: planted_market(kind, 30_000, 8, ic=ic)}, 20_000)
    assert correlation > least and any(words in term for term in list(terms)[:3])
    assert slope == pytest.approx(1, abs=0.35)


def test_an_edge_too_faint_for_one_instrument_shows_in_many():
    planted = planted_universe("faint", 20, 2500, 7, ic=0.04)
    assert agreement(planted, 2000)[0] > 0.8
    assert not is_beyond_luck(fit_on(market_of(planted["P000"].bars), 2000)[0].skill)


@pytest.mark.parametrize("kind", ["noise", "bounce"])
def test_noise_and_a_bounce_that_no_order_can_catch_mostly_give_no_forecast(kind):
    fits = [fit_on(market_of(planted_market(kind, 3000, seed).bars), 3000)[0] for seed in range(8)]
    assert sum(is_beyond_luck(fit.skill) for fit in fits) <= 1
    assert sum(not len(fit.forecaster.terms) and not fit.held_out.any() for fit in fits) >= 5


def test_the_drift_that_pays_for_crashes_is_no_premium_unless_they_are_cut_off(monkeypatch):
    rng = np.random.default_rng(0)
    crashes = rng.random(len(HOURS)) < 0.004
    returns = 0.002 * (rng.normal(size=len(HOURS)) + 30 * (0.004 - crashes))
    market = market_of(load_bars(daily(returns, HOURS)))
    assert not is_beyond_luck(fit_on(market, len(HOURS))[0].skill)
    monkeypatch.setattr("foxhunt_rt.forecast.sample._WILDEST", 4)
    assert is_beyond_luck(fit_on(market, len(HOURS))[0].skill)


def test_returns_across_a_night_are_scaled_to_the_size_of_the_rest():
    opened = np.arange(20_000) % 24 < 7
    market = market_of(load_bars(wandering(0, 0.002, HOURS)[opened]))
    returns = Sample.of(market.universe.whole, market.sigma).raw
    assert returns[5::7].std() == pytest.approx(1, abs=0.02)


def test_copies_of_an_instrument_are_no_more_evidence_than_it_is():
    bars = planted_market("drift", 3000, 1, ic=0.2).bars
    markets = market_of(bars), Market(Universe(dict.fromkeys("abcdefgh", bars), ""))
    alone, copied = (fit_on(market, 3000)[0].skill for market in markets)
    assert np.ptp(copied["interval"]) == pytest.approx(np.ptp(alone["interval"]), rel=0.05)


def test_a_blocks_own_returns_have_no_part_in_its_held_out_forecast(monkeypatch):
    """But for the two shares that all blocks set together, which are fixed here."""
    monkeypatch.setattr(fitting, "_shares", lambda *_: np.ones(2))
    monkeypatch.setattr(fitting, "_LEAST_SKILL", -np.inf)
    market = market_of(planted_market("drift", 4000, 1, ic=0.2).bars)
    sample = Sample.of(market.warm(range(4000)), market.sigma)
    own = np.isin(sample.rows, list(sample.cut(fitting.BLOCKS))[2].rows)
    before = fit_on(market, 4000)[0].held_out[sample.rows]

    flipped = np.where(own, -sample.raw, sample.raw)
    monkeypatch.setattr(Sample, "of", lambda *_: replace(sample, raw=flipped, returns=flipped))
    after = fit_on(market, 4000)[0].held_out[sample.rows]
    np.testing.assert_allclose(after[own], before[own], atol=1e-4)
    assert np.abs(after - before)[~own].mean() > 0.01


@pytest.mark.parametrize("shape", [(), (7,)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_are_over_the_instruments_at_each_time(shape, dtype):
    steps = np.array([0, 0, 0, 1, 4, 4, 9])
    values = np.random.default_rng(0).integers(99, size=(7, *shape)).astype(dtype)
    sums = Sample(*[steps] * 6).sums(values)
    np.testing.assert_array_equal(sums, np.add.reduceat(values, [0, 3, 4, 6]), strict=True)


def test_blocks_walked_apart_have_the_means_of_one_walk_through_all():
    rng, terms = np.random.default_rng(0), make_terms(first=[0, 1, 2], span=[1, 16, 64])
    inputs, owners = rng.standard_normal((200, INPUTS), np.float32), rng.integers(3, size=200)
    sample = Sample(np.arange(200), owners, *[np.arange(200)] * 4)
    blocks = [list(block.cut(2)) for block in sample.cut(fitting.BLOCKS)]
    with ThreadPoolExecutor(2) as threads:
        walks = fitting._walks(blocks, lambda stretch: inputs[stretch.rows], terms, threads)
    apart = np.concatenate([values for walk in walks for _, values in walk()])
    assert apart == pytest.approx(term_values(inputs, terms, np.zeros((3, 3)), owners), rel=1e-6)


def test_the_number_of_threads_changes_no_bit():
    market = market_of(planted_market("event", 4000, 1, ic=0.5).bars)
    (alone, scaler), window = fit_on(market, 4000), market.warm(range(4000))
    shared = cross_fit(market.features, scaler, window, threads=6)
    assert shared.forecaster.to_json() == alone.forecaster.to_json() and len(alone.forecaster.terms)
    np.testing.assert_array_equal(shared.held_out, alone.held_out)


def test_no_bar_after_the_window_is_read():
    bars = planted_market("drift", 3000, 1, ic=0.2).bars
    short, long = (fit_on(market_of(each), 2000)[0] for each in (bars[:2000], bars))
    assert long.forecaster.to_json() == short.forecaster.to_json() and len(short.forecaster.terms)


def test_a_stored_forecaster_gives_the_same_bits_a_bar_at_a_time():
    market = market_of(planted_market("event", 6000, 1, ic=0.5).bars)
    fit, scaler = fit_on(market, 6000)
    forecaster, features = replace(fit.forecaster, odds=2.0), market.features.values
    assert (forecaster.terms["span"] > 1).any()
    expected = forecaster.over(market.universe, features, scaler)
    whole, rolling = forecaster.describe_all(market.universe, expected), Rolling({})
    stored = type(forecaster).from_json(forecaster.to_json())
    parts = [stored.push(part, scaler, rolling) for part in np.split(features, range(5000, 5050))]
    for name, values in vars(whole).items():
        np.testing.assert_array_equal(joined(getattr(part, name) for part in parts), values)
