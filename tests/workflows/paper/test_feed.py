"""Whatever a feed sends gives the clean answer, or an error that changes nothing."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt import InputError, PaperTrader
from foxhunt_rt.market.bars import PRICES
from workflows.paper.desk import FIRST, altered, contents, without


def at(spell):
    """A change to a bar that writes its time another way."""
    return lambda bar: bar | {"time": spell(pd.Timestamp(bar["time"]))}


def shifted(**delta):
    return at(lambda time: time + timedelta(**delta))


def setting(**values):
    return lambda bar: bar | values


SPELLINGS = {
    "seconds": at(lambda time: time.value // 10**9),
    "float seconds": at(lambda time: time.value / 1e9),
    "milliseconds": at(lambda time: time.value // 10**6),
    "microseconds as text": at(lambda time: str(time.value // 10**3)),
    "nanoseconds": at(lambda time: time.value),
    "float nanoseconds": at(lambda time: float(time.value)),
    "Z": at(lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.000000000Z"),
    "UTC": at(lambda time: f" {time:%Y-%m-%d %H:%M} UTC"),
    "offset": at(lambda time: time.tz_convert("Asia/Kolkata").isoformat()),
    "no zone": at(lambda time: f"{time:%Y-%m-%d %H:%M:%S}"),
    "Timestamp": at(lambda time: time.tz_convert("America/Chicago")),
    "datetime64": at(lambda time: time.to_datetime64()),
    "numbers as text": lambda bar: {name: str(value) for name, value in bar.items()},
    "decimals": lambda bar: bar | {name: Decimal(bar[name]) for name in PRICES},
    "extra keys": setting(timestamp="later", price=float("nan"), symbol="X", book={"a": [1]}),
    "no adjustment": lambda bar: without(bar, "adjustment"),
    "null adjustment": setting(adjustment=None),
    "capitals": lambda bar: {name.title(): value for name, value in bar.items()},
    "initials": lambda bar: (
        {name[0]: bar[name] for name in ("time", *PRICES, "volume")}
        | {"takerBuyVolume": bar["taker_buy_volume"]}
    ),
    "a row": pd.Series,
}

FAULTS = {
    "not an object": (lambda bar: list(bar.values()), "must be an object"),
    "no time": (lambda bar: without(bar, "time"), "has no time"),
    "no close": (lambda bar: without(bar, "close"), "has no close"),
    "null open": (setting(open=None), "has no open"),
    "no volume": (lambda bar: without(bar, "volume"), "no volume. Earlier bars had one"),
    "no flow": (lambda bar: without(bar, "taker_buy_volume"), "has no taker_buy_volume"),
    "two volumes": (lambda bar: without(bar, "volume") | {"v": 2, "V": 1}, "could be the volume"),
    "NaN": (setting(close=float("nan")), "close is nan"),
    "NaN as text": (setting(adjustment="NaN"), "adjustment is 'NaN'"),
    "infinity": (setting(high=float("inf")), "high is inf"),
    "huge": (setting(volume=1e300), r"volume is 1e\+300"),
    "beyond a float": (setting(high=10**400), "high is 1000"),
    "zero": (setting(low=0), "low is 0"),
    "negative": (setting(volume=-1), "volume is -1"),
    "a word": (setting(open="n/a"), "open is 'n/a'"),
    "a switch": (setting(open=True), "open is True"),
    "a list": (setting(open=[1.0]), r"open is \[1.0\]"),
    "high below low": (lambda bar: bar | {"high": bar["low"] / 2}, "is below the low"),
    "too much flow": (setting(taker_buy_volume=1e9), "is above the volume"),
    "sinking adjustment": (setting(adjustment=-1e9), "zero or below"),
    "no date": (setting(time="soon"), "not ISO 8601"),
    "ambiguous date": (setting(time="01/02/2020 10:00"), "not ISO 8601"),
    "a row number": (setting(time=7), "not ISO 8601"),
    "year one": (setting(time="0001-01-01T00:00+05:00"), "from 1700 to 2249"),
    "older": (shifted(minutes=-10), "is older than the last one"),
    "revised": (shifted(minutes=-5), "has been taken already"),
    "a shorter bar": (shifted(minutes=-4), "starts 60 seconds after .* 300-second bars"),
    "off the grid": (shifted(minutes=2), "starts 420 seconds after"),
    "a close time": (shifted(milliseconds=299_999), "starts 599 seconds after"),
    "far ahead": (setting(time="2200-01-01T00:00Z"), "is in the future"),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_of_a_bar_is_that_bar(trader, feed, expected, spell):
    assert [trader.step(spell(bar)) for bar in feed[:2]] == expected[:2]
    assert trader.step(feed[1]) == expected[1]


@pytest.mark.parametrize(("spoil", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_bad_bar_is_named_and_changes_nothing(trader, folder, feed, expected, spoil, cause):
    trader.step(feed[0])
    saved = contents(folder)
    with pytest.raises(InputError, match=cause):
        trader.step(spoil(feed[1]))
    assert contents(folder) == saved
    assert trader.step(feed[1]) == expected[1]


def test_the_last_bar_again_gets_the_same_answer_and_changes_nothing(
    trader, folder, feed, expected
):
    trader.step(feed[0])
    trader.step(feed[1])["q"].clear()
    saved = contents(folder)
    assert trader.step(feed[1]) == expected[1]
    assert contents(folder) == saved
    assert trader.step(feed[2]) == expected[2]


def test_the_last_bar_of_the_history_is_not_traded(trader, bars):
    with pytest.raises(InputError, match="from the history"):
        trader.step(bars[FIRST - 1 : FIRST].to_frame().iloc[0])


def test_a_stamp_a_few_milliseconds_late_is_on_the_grid(trader, feed, expected):
    answers = [trader.step(shifted(milliseconds=7)(feed[0])), trader.step(feed[1])]
    assert [answer["q"] for answer in answers] == [answer["q"] for answer in expected[:2]]


def test_a_session_of_hourly_bars_may_open_on_the_half_hour(agent, folder, feed):
    with PaperTrader(altered(agent, bar_seconds=3600), folder) as trader:
        trader.step(feed[0] | {"time": "2025-03-03T15:00Z"})
        trader.step(feed[1] | {"time": "2025-03-04T09:30Z"})
        with pytest.raises(InputError, match=r"starts 900 seconds after .* pass --bar 1h"):
            trader.step(feed[2] | {"time": "2025-03-04T09:45Z"})


def test_local_end_stamps_are_read_alike_in_history_and_feed(agent, bars, folder, expected):
    frame = bars[: FIRST + 3].to_frame()
    local = frame["time"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    frame["time"] = local + pd.Timedelta(minutes=5)
    with PaperTrader(agent, folder, frame[:FIRST], timezone="Asia/Tokyo", stamped="end") as trader:
        assert [trader.step(row) for _, row in frame[FIRST:].iterrows()] == expected[:3]


@pytest.mark.parametrize("minutes", [5, 30, 60])
def test_both_passes_of_a_repeated_hour_are_told_apart(agent, folder, feed, minutes):
    times = pd.date_range("2025-11-02 04:00Z", "2025-11-02 07:00Z", freq=f"{minutes}min")
    agent = altered(agent, bar_seconds=60 * minutes)
    with PaperTrader(agent, folder, timezone="America/New_York") as trader:
        for time, bar in zip(times, feed, strict=False):
            local = bar | {"time": str(time.tz_convert("America/New_York").tz_localize(None))}
            assert trader.step(local)["time"] == trader.step(local)["time"] == time.isoformat()


def test_a_time_that_the_clocks_skipped_is_refused(agent, folder, feed):
    with (
        PaperTrader(agent, folder, timezone="America/New_York") as trader,
        pytest.raises(InputError, match="never happened in America/New_York"),
    ):
        trader.step(feed[0] | {"time": "2025-03-09 02:30"})


@pytest.mark.parametrize(
    ("prices", "volume"),
    [
        ([100.0] * 30, 1.0),
        ([100.0, 101.0] * 10, 0.0),
        ([100.0] * 5 + [10.0] * 5 + [100.0] * 5, 1.0),
        (1e-8 * np.linspace(1, 1.1, 20), 1e15),
        (1e8 * np.linspace(1, 0.9, 20), 1e-8),
        ([1e-30, 1e30] * 10, 1e30),
    ],
    ids=["constant", "no volume", "a 90% gap", "tiny", "huge", "the limits"],
)
@pytest.mark.parametrize("warm", [True, False], ids=["warm", "cold"])
@pytest.mark.filterwarnings("error")
def test_degenerate_markets_get_finite_answers(agent, bars, folder, prices, volume, warm):
    start = datetime(2020, 1, 5, tzinfo=UTC)
    with PaperTrader(agent, folder, bars[:300] if warm else None) as trader:
        for number, price in enumerate(prices):
            time = start + timedelta(minutes=5 * number)
            volumes = {"volume": volume, "taker_buy_volume": volume / 2}
            answer = trader.step({"time": time, **dict.fromkeys(PRICES, price), **volumes})
            assert json.loads(json.dumps(answer, allow_nan=False)) == answer
            assert 0 <= answer["p_up"] <= 1
