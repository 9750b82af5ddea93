"""A feed gives the decisions that the same rows give in a file, whatever the options."""

import json
from io import BytesIO, TextIOWrapper

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import Config, InputError, PaperTrader
from foxhunt_rt.market.bars import PRICES
from workflows.paper.desk import altered, contents, lines

HOUR, DAY = 3600, 86_400
NEW_YORK = "America/New_York"


def rows_at(times, bars):
    frame = bars[: len(times)].to_frame()
    return frame[["time", *PRICES, "volume", "taker_buy_volume"]].assign(time=times)


def sessions(opens, quarters, days=14, zone=NEW_YORK):
    within = pd.timedelta_range(opens, periods=quarters, freq="15min").to_numpy()
    days = pd.bdate_range("2024-03-01", periods=days).to_numpy()
    return pd.DatetimeIndex((days[:, None] + within).ravel()).tz_localize(zone)


def replies(agent, folder, rows, first, **options):
    """The trader is stopped and opened again twice on the way."""
    answers = []
    for part in np.array_split(rows[first:].to_dict("records"), 3):
        with PaperTrader(agent, folder, rows[:first] if first else None, **options) as trader:
            answers += map(trader.step, part)
    return answers


def assert_as_backtest(agent, folder, rows, first, **options):
    """Returns the replies. The last bar is left out, since a backtest closes its position."""
    every = replies(agent, folder, rows, first, **options)
    paper = pd.DataFrame([reply for reply in every if "waiting" not in reply])
    table = foxhunt_rt.backtest(agent, rows, start=paper["time"][0], device="cpu", **options).bars
    table = table[:-1]
    assert len(table) <= len(paper) <= len(table) + 1
    paper = paper[: len(table)]
    assert paper["time"].tolist() == [time.isoformat() for time in table["time"]]
    np.testing.assert_allclose(paper["q"].tolist(), table.filter(regex=r"^q_\d"), atol=1e-5)
    columns = ["target", "position", "pnl"]
    np.testing.assert_allclose(paper[columns], table[columns], atol=1e-9)
    assert paper["pnl"].any()
    return every


QUARTERS = pd.date_range("2024-03-01", periods=400, freq="15min", tz="UTC")


@pytest.mark.parametrize("first", [300, 302], ids=["whole", "partway"])
@pytest.mark.parametrize("stamped", ["start", "end"])
def test_hours_are_built_and_each_is_answered_with_its_last_line(
    agent, bars, folder, first, stamped
):
    rows = rows_at(QUARTERS + pd.Timedelta(minutes=15 * (stamped == "end")), bars)
    rows["adjustment"] = np.where(rows.index == 330, 0.25, 0)
    hourly = altered(agent, bar_seconds=HOUR)
    every = assert_as_backtest(hourly, folder, rows, first, bar="1h", stamped=stamped)
    assert ["target" in each for each in every] == [at % 4 == 3 for at in range(first, 400)]
    assert every[0]["waiting"] is True


def test_hours_are_built_with_no_history_and_with_lines_missing(agent, bars, folder):
    rows = rows_at(QUARTERS[:120], bars).drop([19, 40, 41, 63, 64, 65, 66, 67])
    assert_as_backtest(altered(agent, bar_seconds=HOUR), folder, rows, 0, bar="1h")


@pytest.mark.parametrize(
    ("times", "size", "seconds", "first"),
    [
        (sessions("9h30min", 26), "1h", HOUR, 26 * 5),
        (sessions("-6h", 92, days=10), "4h", 4 * HOUR, 92 * 5),
        (sessions("-6h", 92, days=10), "1d", DAY, 92 * 4 + 30),
    ],
    ids=["stock hours", "globex", "globex days"],
)
def test_built_bars_follow_the_historys_session(agent, bars, folder, times, size, seconds, first):
    resized = altered(agent, bar_seconds=seconds)
    every = assert_as_backtest(resized, folder, rows_at(times, bars), first, bar=size)
    assert "target" in every[-1]  # at the session's close, and not at the next open


@pytest.mark.parametrize("timezone", [None, NEW_YORK])
def test_a_session_whose_clock_is_unknown_gets_a_warning(agent, bars, folder, timezone):
    hourly, rows = altered(agent, bar_seconds=HOUR), rows_at(sessions("9h30min", 26, 5), bars)
    rows["time"] = rows["time"].dt.tz_convert("UTC")
    with PaperTrader(hourly, folder, rows, bar="1h", timezone=timezone) as trader:
        assert any("14:30 UTC all year" in each for each in trader.warnings) == (not timezone)


def test_weeks_are_built_from_days_east_of_utc_and_end_on_friday(agent, bars, folder):
    rows = rows_at(pd.bdate_range("2024-01-01", periods=200, tz="Asia/Tokyo"), bars)
    every = assert_as_backtest(altered(agent, bar_seconds=7 * DAY), folder, rows, 102, bar="1w")
    assert ["target" in each for each in every] == [at % 5 == 4 for at in range(102, 200)]


def test_whole_bars_are_still_taken_with_bar(agent, bars, folder):
    rows = rows_at(pd.date_range("2024-03-01", periods=60, freq="h", tz="UTC"), bars)
    hourly = altered(agent, bar_seconds=HOUR)
    built = replies(hourly, folder / "built", rows, 40, bar="1h")
    assert built == replies(hourly, folder / "whole", rows, 40)


def test_a_feed_of_another_size_than_the_history_is_followed(agent, bars, folder):
    hourly, rows = altered(agent, bar_seconds=HOUR), rows_at(QUARTERS, bars)
    hours = foxhunt_rt.load_bars(rows, bar="1h").to_frame()
    with PaperTrader(hourly, folder / "shorter", hours[:75], bar="1h") as trader:
        traded = ["target" in trader.step(line) for line in rows[300:312].to_dict("records")]
        assert traded == [True, False, False, False] + [False, False, False, True] * 2
        assert any("that bar was not whole" in warning for warning in trader.warnings)
    with PaperTrader(hourly, folder / "longer", rows[:300], bar="1h") as trader:
        built = [trader.step(line) for line in hours[75:].to_dict("records")]
    assert built[2:] == replies(hourly, folder / "whole", hours, 75)[2:]


def test_a_line_again_changes_nothing_and_bar_must_stay(agent, bars, folder):
    hourly, rows = altered(agent, bar_seconds=HOUR), rows_at(QUARTERS, bars)
    with PaperTrader(hourly, folder, rows[:300], bar="1h") as trader:
        for line in rows[300:306].to_dict("records"):
            reply, saved = trader.step(line), contents(folder)
            assert (trader.step(line), contents(folder)) == (reply, saved)
    with pytest.raises(InputError, match="started with bar=1h"):
        PaperTrader(hourly, folder)
    with pytest.raises(InputError, match="Pass --bar 1h"):
        PaperTrader(hourly, folder, bar="30m")


def test_a_portfolio_is_built_in_order_of_time(agent, bars, folder):
    rows = pd.concat(
        [
            rows_at(QUARTERS, bars).assign(symbol="A").drop([323, 351]),
            rows_at(QUARTERS, bars[400:]).assign(symbol="B"),
        ]
    ).sort_values(["time", "symbol"])
    hourly, options = altered(agent, bar_seconds=HOUR), {"symbols": "all", "bar": "1h"}
    options |= {"sizing": "risk"}
    every = replies(hourly, folder, rows, 600, **options)
    paper = pd.DataFrame([each for each in every if "target" in each]).set_index(["time", "symbol"])
    table = foxhunt_rt.backtest(hourly, rows, start=QUARTERS[300], device="cpu", **options).bars
    table = table.assign(time=table["time"].map(pd.Timestamp.isoformat)).set_index(
        ["time", "symbol"]
    )
    assert len(paper) == len(table) == 50
    np.testing.assert_array_equal(paper["target"][:-2], table["target"][paper.index[:-2]])
    np.testing.assert_allclose(paper["quantity"][:-2], table["quantity"][paper.index[:-2]])


def opening_half_hours():
    hours = pd.to_timedelta(["14h30min", *(f"{hour}h" for hour in range(15, 21))]).to_numpy()
    days = pd.bdate_range("2024-01-01", periods=12).to_numpy()
    return pd.DatetimeIndex((days[:, None] + hours).ravel(), tz="UTC")


def weeks_with_holidays():
    mondays = pd.date_range("2023-01-02", periods=80, freq="7D", tz="UTC")
    return mondays + pd.to_timedelta(1 * (np.arange(80) % 9 == 0) + (np.arange(80) == 54), "D")


@pytest.mark.parametrize(
    ("times", "seconds", "options"),
    [
        (opening_half_hours(), HOUR, {}),
        (pd.date_range("2024-03-01", periods=90, freq="4h"), 4 * HOUR, {"timezone": NEW_YORK}),
        (weeks_with_holidays(), 7 * DAY, {}),
        (pd.date_range("2015-01", periods=90, freq="ME", tz="UTC"), 31 * DAY, {"stamped": "end"}),
        (pd.bdate_range("2024", periods=90, tz="Asia/Kolkata"), DAY, {}),
        (pd.bdate_range("2024", periods=90), DAY, {"timezone": "Europe/London"}),
    ],
    ids=["14:30 and 15:00", "a clock change", "holidays", "month ends", "mumbai", "london"],
)
def test_uneven_steps_are_taken_as_in_a_file(agent, bars, folder, times, seconds, options):
    resized = altered(agent, bar_seconds=seconds)
    assert_as_backtest(resized, folder, rows_at(times, bars), 40, **options)


@pytest.mark.parametrize("late", ["0s", "3s"])
@pytest.mark.parametrize("first", [0, 40], ids=["first in the feed", "last in the history"])
def test_one_stamp_off_the_grid_shuts_out_no_later_bar(agent, bars, folder, first, late):
    rows = bars[:60].to_frame()
    rows["time"] += pd.Timedelta(late)
    rows.loc[max(first - 1, 0), "time"] -= pd.Timedelta("67s")
    assert len(replies(agent, folder, rows, first)) == 60 - first


def paying(bars):
    rows = rows_at(pd.bdate_range("2024", periods=120, tz="UTC"), bars)
    cash = np.where(rows.index % 7 == 4, rows["close"].iloc[0] / 100, 0)
    rows[[*PRICES]] = rows[[*PRICES]].sub(cash.cumsum(), axis=0)
    factor = (1 / (1 - cash / rows["close"].shift().fillna(1))).cumprod()
    return rows.assign(Dividends=cash, adj_close=rows["close"] * factor / factor.iloc[-1])


@pytest.mark.parametrize("left_out", ["Dividends", "adj_close"])
@pytest.mark.parametrize(("bar", "seconds"), [(None, DAY), ("1w", 7 * DAY)])
def test_dividends_are_paid_as_in_a_file(agent, bars, folder, left_out, bar, seconds):
    rows, resized = paying(bars).drop(columns=left_out), altered(agent, bar_seconds=seconds)
    paid = assert_as_backtest(resized, folder / "on", rows, 60, bar=bar)  # 60 goes ex-dividend
    unpaid = assert_as_backtest(resized, folder / "off", rows, 60, bar=bar, dividends=False)
    assert paid[-1]["total_pnl"] != unpaid[-1]["total_pnl"]


def test_a_filtered_frame_keeps_its_roll_in_the_feed(agent, bars, folder):
    rows = bars[:120].to_frame().assign(adjustment=lambda frame: 5.0 * (frame.index == 90))
    rows.loc[90:, [*PRICES]] += 5
    assert_as_backtest(agent, folder, foxhunt_rt.load_bars(rows).to_frame().drop(90), 60)


@pytest.mark.parametrize(
    ("key", "old", "new"), [("symbol", "ESH4", "ESM4"), ("contract month", 202403, 202406)]
)
@pytest.mark.parametrize("at", [60, 90])
def test_a_change_of_contract_is_a_roll(agent, bars, folder, key, old, new, at):
    rows = bars[:120].to_frame().assign(**{key: [old] * at + [new] * (120 - at)})
    rows.loc[at:, [*PRICES]] += 5
    assert_as_backtest(agent, folder, rows, 60)


def test_a_feed_of_two_contracts_does_not_hop_between_them(agent, feed, folder):
    with PaperTrader(agent, folder) as trader:
        trader.step(feed[0] | {"symbol": "ESH4"})
        dearer = feed[1] | {name: feed[1][name] + 70 for name in PRICES} | {"symbol": "ESM4"}
        assert trader.step(dearer) == trader.step(dearer)
        with pytest.raises(InputError, match="Send one contract at a time"):
            trader.step(feed[2] | {"symbol": "ESH4"})


def test_bids_and_asks_give_their_means(agent, bars, folder):
    rows = bars[:120].to_frame()
    for name in PRICES:
        rows[f"Ask{name}"] = rows[name] + rows.index % 3 / 50
    assert_as_backtest(agent, folder, rows.rename(columns={n: f"Bid{n}" for n in PRICES}), 60)


def test_a_thin_minute_or_two_does_not_overrule_the_history(agent, bars, folder):
    rows = rows_at(pd.date_range("2024-03-01", periods=400, freq="min", tz="UTC"), bars)
    rows = rows.drop([*range(302, 305), *range(306, 310), *range(311, 315)])
    assert_as_backtest(agent, folder, rows, 300, bar="5m")


def test_a_closing_minute_ends_the_day(agent, bars, folder):
    minutes = pd.timedelta_range("15h", "16h", freq="min").to_numpy()
    days = pd.bdate_range("2024-01-02", periods=8).to_numpy()
    rows = rows_at(pd.DatetimeIndex((days[:, None] + minutes).ravel(), tz=NEW_YORK), bars)
    every = replies(altered(agent, bar_seconds=DAY), folder, rows, 61 * 5, bar="1d")
    assert ["target" in each for each in every] == ([False] * 60 + [True]) * 3


def test_an_agent_on_the_utc_clock_stays_on_it(agent, bars, folder):
    config = Config(**dict(agent.config) | {"bar_clock": "utc"})
    for size, seconds, times in (
        ("1h", HOUR, sessions("9h30min", 26, days=6)),
        (None, DAY, pd.bdate_range("2024", periods=156, tz="Asia/Tokyo")),
    ):
        old = altered(agent, bar_seconds=seconds, config=config)
        every = assert_as_backtest(old, folder / str(size), rows_at(times, bars), 104, bar=size)
        assert next(each["time"] for each in every if "target" in each)[11:16] in ("14:00", "15:00")


def test_only_the_symbol_that_was_asked_for_is_traded(agent_file, feed, folder, monkeypatch):
    mixed = [bar | {"symbol": symbol} for bar in feed[:2] for symbol in ("BBB", "aaa")]
    monkeypatch.setattr("sys.stdin", TextIOWrapper(BytesIO(lines(mixed))))
    done = foxhunt("paper", agent_file, "--state", folder, "--symbol", "AAA")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each.get("symbol") for each in answers] == [None, "AAA"] * 2
    assert "of BBB, and was left out: only AAA is traded" in answers[0]["error"]


@pytest.mark.parametrize(("asked", "sent"), [("ES", "ESH5"), ("BTCUSDT", "BTC/USDT")])
def test_a_symbol_may_come_as_its_contract_or_with_a_slash(agent, feed, folder, asked, sent):
    with PaperTrader(agent, folder, symbol=asked) as trader:
        assert trader.step(feed[0] | {"symbol": sent})["symbol"] == asked
