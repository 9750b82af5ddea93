import io
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foxhunt_rt.layout import FEATURE_DIM, MTF_START, OFI_START
from foxhunt_rt.market.features import WARMUP_BARS, FeatureStream, compute_features, feature_names
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.synthetic import planted_market
from market.samples import bars_of, ragged_market, with_book, with_prices

DAY = 86_400
FEATURE_NAMES = feature_names(has_book=False)


def slot(features, name):
    return features.values[:, FEATURE_NAMES.index(name)]


def assert_same_bits(pieces, whole):
    values = np.concatenate([piece.values for piece in pieces])
    np.testing.assert_array_equal(values.view(np.uint32), whole.values.view(np.uint32))
    np.testing.assert_array_equal(np.concatenate([piece.sigma for piece in pieces]), whole.sigma)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-5, equal_nan=False)
    np.testing.assert_allclose(actual.sigma, expected.sigma, rtol=1e-8, equal_nan=False)


def test_the_names_fill_the_three_groups():
    assert len(set(FEATURE_NAMES)) == len(FEATURE_NAMES) == FEATURE_DIM
    assert FEATURE_NAMES[OFI_START] == "flow_1"
    assert FEATURE_NAMES[MTF_START] == "x3_return"
    values = compute_features(ragged_market(10)).values
    assert (values.shape, values.dtype) == ((10, FEATURE_DIM), np.float32)
    assert values.flags.c_contiguous


def test_the_docs_name_every_slot():
    page = (Path(__file__).parents[3] / "docs/reference/features.md").read_text()
    for name in {*FEATURE_NAMES[:MTF_START], *feature_names(has_book=True)[:MTF_START]}:
        family, _, suffix = name.rpartition("_")
        rows = [row for row in page.splitlines() if f"`{name}`" in row or f"`{family}_N`" in row]
        assert any(suffix in row for row in rows), name
    for name in FEATURE_NAMES[MTF_START:]:
        assert f"`xM_{name.partition('_')[2]}`" in page


@pytest.mark.parametrize("seconds", [1, 300, DAY])
def test_one_bar_at_a_time_gives_the_same_bits(seconds):
    bars = ragged_market(400, seconds=seconds)
    stream = FeatureStream()
    assert_same_bits([stream.push(bars[t : t + 1]) for t in range(400)], compute_features(bars))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 99), cuts=st.lists(st.integers(0, 1500), max_size=6))
def test_any_cuts_give_the_same_bits_through_a_saved_state(seed, cuts):
    bars = ragged_market(1500, seed)
    pieces, state = [], None
    for start, stop in pairwise([0, *sorted(cuts), 1500]):
        stream = FeatureStream(state)
        pieces.append(stream.push(bars[start:stop]))
        saved = io.BytesIO()
        np.savez(saved, **stream.state)
        state = dict(np.load(io.BytesIO(saved.getvalue()), allow_pickle=False))
    assert_same_bits(pieces, compute_features(bars))


def test_the_state_stays_small_and_a_snapshot_is_not_changed_by_later_bars():
    bars = ragged_market(40_000)
    stream = FeatureStream()
    first = stream.push(bars[:30_000])
    snapshot = stream.state
    stream.push(bars[30_000:])
    assert sum(array.nbytes for array in snapshot.values()) < 40_000
    assert_same_bits([first, FeatureStream(snapshot).push(bars[30_000:])], compute_features(bars))


@pytest.mark.parametrize("cut", [1, 143, 500])
def test_later_bars_change_nothing(cut):
    bars = ragged_market(600)
    other = ragged_market(600, seed=1)
    before = np.arange(600) < cut
    columns = ("open", "high", "low", "close", "volume", "taker_buy_volume", "adjustment")
    spliced = {
        name: np.where(before, getattr(bars, name), getattr(other, name)) for name in columns
    }
    original, changed = compute_features(bars), compute_features(replace(bars, **spliced))
    np.testing.assert_array_equal(changed.values[:cut], original.values[:cut])
    np.testing.assert_array_equal(changed.sigma[:cut], original.sigma[:cut])
    assert (changed.values[cut] != original.values[cut]).any()


@pytest.mark.parametrize("factor", [1e-10, 3.7, 1e6])
@pytest.mark.parametrize("has_taker", [True, False])
def test_units_of_price_and_volume_do_not_matter(factor, has_taker):
    bars = ragged_market(1000)
    bars = replace(bars, taker_buy_volume=bars.taker_buy_volume if has_taker else None)
    scaled = replace(
        with_prices(bars, lambda prices: prices * factor),
        adjustment=bars.adjustment * factor,
        volume=bars.volume / factor,
        taker_buy_volume=bars.taker_buy_volume / factor if has_taker else None,
    )
    assert_close(compute_features(scaled), compute_features(bars))


def test_a_roll_does_not_show():
    bars = planted_market("drift", 1000, seed=0).bars
    rolled = with_prices(bars, lambda prices: prices * np.where(np.arange(1000) < 500, 1, 1.25))
    rolled = replace(rolled, adjustment=np.where(np.arange(1000) == 500, bars.close[499] / 4, 0))
    assert_close(compute_features(rolled), compute_features(bars))


def test_the_channel_is_the_close_between_rolling_extremes():
    bars = planted_market("noise", 500, seed=0).bars
    features = compute_features(bars)
    above = np.log(pd.Series(bars.high).rolling(16, min_periods=1).max() / bars.close)
    below = np.log(bars.close / pd.Series(bars.low).rolling(16, min_periods=1).min())
    expected = (below - above) / (below + above + features.sigma)
    np.testing.assert_allclose(slot(features, "channel_16"), expected, atol=1e-4)


@pytest.mark.parametrize("seconds", [1, 300, DAY])
@pytest.mark.parametrize("multiple", [3, 48])
def test_a_slow_bar_appears_exactly_when_the_clock_has_ended_it(seconds, multiple):
    bars = ragged_market(1000, seconds=seconds)
    features = compute_features(bars)
    starts = bars.time.astype("datetime64[s]").astype(np.int64)
    periods = starts // (multiple * seconds)
    shocks = pd.Series(slot(features, "return_lag_0"), dtype=np.float64)
    returns = shocks.groupby(periods).sum() / np.sqrt(multiple)
    ended = np.searchsorted((returns.index + 1) * multiple * seconds, starts + seconds, "right")
    expected = np.append(0, returns)[ended]
    np.testing.assert_allclose(slot(features, f"x{multiple}_return"), expected, atol=1e-5)


def test_flow_comes_from_taker_volume_or_else_from_the_bar():
    bars = bars_of([(10, 14, 10, 13), (13, 13, 11, 11)])
    assert slot(compute_features(bars), "flow_1").tolist() == [0.75, -1]
    bars = replace(bars, taker_buy_volume=np.array([0.25, 1.0]))
    assert slot(compute_features(bars), "flow_1").tolist() == [-0.5, 1]


def test_quotes_change_only_the_book_slots():
    bars = ragged_market(500)
    changed = compute_features(with_book(bars)).values != compute_features(bars).values
    assert np.flatnonzero(changed.any(axis=0)).tolist() == [*range(65, 72)]


def test_the_book_slots_are_relative_to_the_usual_quote():
    bars = replace(
        bars_of([10, 10, 10, 10]),
        order_flow_imbalance=np.array([0.0, -20, 0, 60]),
        quoted_spread=np.array([0.0, 1, 0, 3]),
        queue_imbalance=np.array([0.0, 0.5, 0, -0.25]),
    )
    slots = dict(zip(feature_names(has_book=True), compute_features(bars).values.T, strict=True))
    assert slots["ofi_1"] == pytest.approx([0, -1, 0, 60 / 40], abs=1e-3)
    assert slots["spread_1"] == pytest.approx([0, 0, 0, (3 - 2) / (3 + 2)], abs=1e-3)
    assert slots["queue_1"].tolist() == [0, 0.5, 0, -0.25]


def test_the_book_slots_are_recursive_and_scale_free():
    bars, stream = with_book(ragged_market(200)), FeatureStream()
    whole = compute_features(bars)
    assert_same_bits([stream.push(bars[t : t + 1]) for t in range(200)], whole)
    scaled = {"order_flow_imbalance": 1e6, "quoted_spread": 1e-6}
    scaled = {name: factor * getattr(bars, name) for name, factor in scaled.items()}
    assert_close(compute_features(replace(bars, **scaled)), whole)


def test_without_any_volume_order_flow_still_varies():
    bars = replace(ragged_market(2000), volume=np.zeros(2000), taker_buy_volume=None)
    assert compute_features(bars).values[:, OFI_START:MTF_START].std(axis=0).min() > 1e-3


def walk(returns):
    return bars_of(100 * np.cumprod(1 + returns))


@pytest.mark.parametrize("volatility", [5e-5, 1e-3, 0.03])
def test_sigma_has_found_the_volatility_by_the_end_of_the_warm_up(volatility):
    sigma = compute_features(walk(np.random.default_rng(0).normal(0, volatility, 3000))).sigma
    np.testing.assert_allclose(sigma[WARMUP_BARS:], volatility, rtol=0.25)
    assert 1e-5 < sigma[0] < 1e-2


def test_sigma_does_not_collapse_while_the_price_stands_still():
    returns = np.append(np.random.default_rng(0).normal(0, 1e-3, 1000), np.zeros(20_000))
    assert compute_features(walk(returns)).sigma[-1] > 1.5e-4


def test_one_wild_bar_does_not_swamp_sigma():
    returns = np.random.default_rng(0).normal(0, 1e-3, 2000)
    returns[1500] = -0.9
    assert compute_features(walk(returns)).sigma.max() < 1e-2


AWKWARD = {
    "constant prices": lambda bars: with_prices(bars, np.ones_like),
    "no volume": lambda bars: replace(bars, volume=np.zeros(600), taker_buy_volume=np.zeros(600)),
    "a 90% gap": lambda bars: with_prices(bars, lambda p: p * np.repeat([1, 0.1], 300)),
    "tiny prices": lambda bars: with_prices(bars, lambda prices: prices * 1e-10),
    "huge prices": lambda bars: with_prices(bars, lambda prices: prices * 1e6),
    "wild prices": lambda bars: with_prices(bars, lambda p: p * np.tile([1e-10, 1e6], 300)),
    "one bar": lambda bars: bars[:1],
}


@pytest.mark.parametrize("spoil", AWKWARD.values(), ids=AWKWARD)
def test_awkward_markets_give_finite_features(spoil):
    with np.errstate(all="raise", under="ignore"):
        features = compute_features(spoil(planted_market("noise", 600, seed=0).bars))
    assert np.abs(features.values).max() < 100
    assert np.isfinite(features.sigma).all()
    assert features.sigma.min() > 0


def test_on_bitcoin_no_slot_is_constant_or_a_near_copy_of_another(market_data):
    values = compute_features(load_bars(market_data / "btcusdt_5m")).values[WARMUP_BARS:]
    assert values.std(axis=0).min() > 1e-3
    assert np.abs(np.corrcoef(values.T) - np.eye(FEATURE_DIM)).max() < 0.97
