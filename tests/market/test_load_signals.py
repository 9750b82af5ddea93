from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.features import feature_names
from foxhunt_rt.market.load_signals import load_signals
from foxhunt_rt.market.load_universe import load_universe
from market.samples import has_warning, table_of

NAN = np.nan
HOURS = table_of(6, "2024-01-02 10:00", "h")  # the first closes at 11:00
DAYS = table_of(4, "2024-01-16", "D")
VIX = pd.Series([13.5, -2.0, 1500.0], pd.date_range("2024-01-17", periods=3), name="vix")
SEEN = [NAN, 13.5, -2, 1500]


def at(**values):
    """A signal from values named for their times, like h1130."""
    stamps = pd.to_datetime([f"2024-01-02 {key[1:3]}:{key[3:]}Z" for key in values])
    return pd.Series([*values.values()], stamps, name="x")


def seen(signals, data=HOURS, **options):
    (values,) = load_universe(data, signals=signals, **options).first.signals.values()
    return values


@pytest.mark.parametrize(
    ("lag", "expected"),
    [
        (None, [NAN, 1, 3, 3, 4, 4]),
        ("0", [NAN, 1, 3, 3, 4, 4]),
        ("1s", [NAN, NAN, 3, 3, 4, 4]),
        (timedelta(hours=1), [NAN, NAN, 1, 3, 3, 4]),
    ],
)
def test_a_bar_sees_the_latest_row_known_at_its_close(lag, expected):
    signal = at(h1401=4, h1200=1, h1201=2, h1230=3, h1330=NAN, h1601=5)
    np.testing.assert_array_equal(seen(signal, signal_lag=lag), expected)


def test_one_close_at_a_time_gives_what_the_universe_has():
    (signal,) = load_signals(VIX, "1d", None, None)
    closes = (DAYS["time"] + pd.Timedelta("1D")).dt.as_unit("ns").astype("int64").to_numpy()
    one_by_one = [signal.at("any", closes[bar : bar + 1])[0] for bar in range(4)]
    np.testing.assert_array_equal(one_by_one, seen(VIX, DAYS, signal_lag="1d"))
    assert (signal.name, signal.lag, one_by_one[-1]) == ("vix", 86_400, -2)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo", "America/Santiago"])
@pytest.mark.parametrize("stated", [False, True])
def test_a_days_signal_is_seen_at_the_close_of_that_days_bar_all_year(zone, stated):
    days = pd.date_range("2024-01-01", "2024-12-31")
    if stated and zone != "America/Santiago":  # where one midnight never happens
        days, zone = days.tz_localize(zone or "UTC"), None
    signal = pd.Series(np.arange(366.0), days, name="x")
    bars = table_of(366).assign(time=days)
    np.testing.assert_array_equal(seen(signal, bars, timezone=zone), signal)


@pytest.mark.parametrize(
    ("stamp", "zone", "first_close"),
    [
        ("2024-01-02", None, "2024-01-03 00:00Z"),
        ("2024-01-02 00:00:00", "America/New_York", "2024-01-03 05:00Z"),
        ("2024-01-02T00:00:00Z", "America/New_York", "2024-01-03 05:00Z"),
        ("2024-01-02T05:00:00Z", "America/New_York", "2024-01-03 05:00Z"),
        ("2024-01-02 00:00:00-05:00", None, "2024-01-03 05:00Z"),
        ("1704153600", None, "2024-01-03 00:00Z"),
        ("2024-01-02 16:15", "America/New_York", "2024-01-02 22:00Z"),
    ],
)
def test_midnight_means_the_end_of_its_day(write, stamp, zone, first_close):
    bars = table_of(48, "2024-01-02", "h")
    values = seen(write("x.csv", f"time,x\n{stamp},7\n"), bars, timezone=zone)
    assert bars["time"][np.isnan(values).sum()] + pd.Timedelta("1h") == pd.Timestamp(first_close)


def test_a_monthly_bar_does_not_see_the_next_month():
    signal = pd.Series([1.0, 2.0], pd.to_datetime(["2023-02-28", "2023-03-01"]), name="x")
    months = table_of(14, "2022-01-01", "MS")
    assert seen(signal, months)[-1] == 1


@pytest.mark.parametrize(
    "text",
    [
        VIX.to_csv(),
        VIX.rename_axis("date").reset_index().to_csv(),
        "observation_date,vix\n2024-01-16,.\n2024-01-17,13.5\n2024-01-18,-2\n2024-01-19,1500\n",
        "\ufeffCboe, daily, 2024\r\n\r\nDate;vix\r\n19.01.2024;1.500,0\r\n18.01.2024;\u22122\r\n"
        "17.01.2024;13,5\r\n",
        'DATE,vix,note\n01/17/2024,1350%,a\n01/18/2024,($2.00),b\n01/19/2024,"1,500.00",c\n',
    ],
)
def test_a_file_is_read_as_people_save_it(write, text):
    np.testing.assert_array_equal(seen(write("a.csv", text), DAYS), SEEN)


def test_an_index_of_dates_may_be_text():
    np.testing.assert_array_equal(seen(VIX.set_axis(VIX.index.astype(str)), DAYS), SEEN)


def test_a_symbol_gives_each_instrument_its_own_values():
    series = pd.concat({"a": VIX, "B": -VIX, "Z": VIX})
    table = series.rename_axis(["ticker", "date"]).reset_index()
    for signals in (series, series.swaplevel(), table, [table[:3], table[3:]]):
        universe = load_universe(dict.fromkeys("AbC", DAYS), signals=signals)
        values = [bars.signals["vix"] for bars in universe.instruments.values()]
        np.testing.assert_array_equal(values, [SEEN, np.negative(SEEN), [NAN] * 4])
        assert has_warning(universe, "match no instrument, and were not used: Z.")
        assert has_warning(universe, "none is filled backwards: vix at 6.")


def test_titles_that_clash_take_their_files_names_and_periods_do_not_clash(write):
    def file(name, rows=slice(None)):
        return write(name, VIX[rows].rename("CLOSE").to_csv())

    pair = [file("vix.csv"), file("vvix.csv")]
    assert [signal.name for signal in load_signals(pair)] == ["vix.CLOSE", "vvix.CLOSE"]
    assert [signal.name for signal in load_signals(pair[1], needed={"vvix.CLOSE": 0})] == [
        "vvix.CLOSE"
    ]
    with pytest.raises(InputError, match="vix, vvix each have one"):
        load_signals(pair, needed={"CLOSE": 0})
    months = [file("vix-2024-01.csv", slice(2)), file("vix-2024-02.csv", slice(1, None))]
    np.testing.assert_array_equal(seen(months, DAYS), SEEN)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"signals": VIX * np.inf}, "row 0: vix 'inf' is infinite"),
        ({"signals": VIX * 1e28}, "row 2: vix .* too large"),
        (
            {"signals": VIX.astype(object).replace(-2.0, "n.a.")},
            "row 1: vix 'n.a.' is not a number",
        ),
        ({"signals": VIX.rename(None)}, "needs a name"),
        ({"signals": VIX.reset_index(drop=True)}, "needs one time column"),
        ({"signals": VIX.to_period("D")}, "by periods"),
        ({"signals": VIX.to_frame().assign(vix="high")}, "no numeric column"),
        ({"signals": pd.concat([VIX, -VIX])}, "different values of vix for 2024-01-18"),
        ({"signals": [VIX, VIX]}, "More than one signal is called vix"),
        ({"signals": VIX.rename(feature_names(False)[0])}, "names of built-in features"),
        ({"signals": VIX.rename("volume"), "signal_columns": "volume"}, "both beside the bars"),
        ({"signals": pd.DataFrame(dict.fromkeys(range(65), VIX))}, "65 signals.* limit is 64"),
        ({"signals": 7}, "must be a Series"),
        ({"signals": VIX, "signal_lag": "-1d"}, "--signal-lag '-1d'"),
        ({"signals": VIX, "signal_lag": timedelta(seconds=-0.5)}, "--signal-lag"),
        ({"needed": {"vix": 0}}, "needs signals that were not given: vix.*--signals FILE"),
        ({"needed": {"CLOSE": None}}, "not given: CLOSE"),
    ],
)
def test_signals_that_could_be_misread_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        load_universe(DAYS, **options)


def test_an_agent_gets_what_it_needs_in_its_order_and_at_its_lags():
    data, given = DAYS.assign(rsi=50.0), [VIX.rename("spare"), VIX]
    needed = {"vix": 86_400, "rsi": None}
    universe = load_universe(data, signals=given, needed=needed)
    assert list(universe.signal_lags.items()) == list(needed.items())
    np.testing.assert_array_equal([*universe.first.signals.values()], [[NAN, *SEEN[:3]], [50] * 4])
    assert has_warning(universe, "not trained on them: spare.")

    sooner = load_universe(data, signals=VIX, signal_lag="0", needed=needed)
    assert sooner.signal_lags["vix"] == 0
    assert has_warning(sooner, "which is 1d for vix")
    swapped = load_universe(
        DAYS.assign(vix=1), signals=VIX.rename("rsi"), signal_columns="vix", needed=needed
    )
    assert swapped.signal_lags == {"vix": None, "rsi": 0}
    assert not load_universe(data, signals=VIX, signal_columns="rsi", needed={}).first.signals


def test_stamps_that_are_the_bars_starts_are_called_out_until_a_lag_is_given():
    bars = table_of(60, "2024-01-02", "h")
    bars = bars[bars["time"].dt.hour.between(9, 16)]
    computed = bars.set_index("time")["close"].rename("x")

    def warned(signal, **options):
        return has_warning(load_universe(bars, signals=signal, **options), "--signal-lag 1h")

    assert warned(computed)
    assert not warned(computed, signal_lag="0")
    assert not warned(computed.shift(freq="1h"))
    assert not warned(computed[::4])


def test_a_signal_that_stops_is_stale_and_one_that_rests_at_weekends_is_not():
    weekdays = pd.Series(1.0, pd.bdate_range("2024-01-01", "2024-02-29"), name="x")
    bars = table_of(50 * 24, "2024-01-02", "h")
    assert load_universe(bars, signals=weekdays).warnings == ()
    (warning,) = load_universe(bars, signals=weekdays[:"2024-02-13"]).warnings
    assert "stale" in warning
    assert "x at 48. The first such bar is at 2024-02-19T00:00" in warning


@pytest.mark.parametrize("as_text", [True, False])
def test_a_last_row_with_a_time_leaves_the_dates_before_it_at_the_ends_of_their_days(as_text):
    stamps = ["2024-01-17", "2024-01-18", "2024-01-19", "2024-01-22 16:15"]
    index = pd.Index(stamps) if as_text else pd.to_datetime(stamps, format="ISO8601")
    signal = pd.Series([*VIX, 7], index.rename("date"), name="vix")
    np.testing.assert_array_equal(seen(signal, DAYS), SEEN)
    assert has_warning(load_universe(DAYS, signals=signal), "mixes dates with times of day")


def test_a_bare_date_among_many_times_is_the_end_of_its_day_and_a_written_midnight_is_not(write):
    rows = "2024-01-17,1\n2024-01-19 00:00,2\n2024-01-19 09:00,3\n2024-01-19 10:00,4\n"
    np.testing.assert_array_equal(seen(write("x.csv", f"time,x\n{rows}"), DAYS), [NAN, 1, 2, 4])


def test_a_second_column_of_times_is_named_since_it_may_be_the_release():
    table = VIX.rename_axis("period_date").reset_index()
    table["release_date"] = table["period_date"] + pd.Timedelta(days=30)
    assert has_warning(load_universe(DAYS, signals=table), "and not at its release_date")


def test_signals_that_are_named_for_instruments_are_said_to_be_shared():
    both = {"A": DAYS, "B": DAYS}
    wide = pd.DataFrame({"A": VIX, "B": -VIX})
    assert has_warning(load_universe(both, signals=wide), "A, B are named for instruments")
    assert not has_warning(load_universe(both, signals=VIX), "named for instruments")
