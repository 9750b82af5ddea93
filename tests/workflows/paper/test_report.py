"""The report of a paper-trading folder."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from cli.shell import foxhunt
from foxhunt_rt import Config, PaperTrader
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.formatting import amount
from foxhunt_rt.market.features import WARMUP_BARS, compute_features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.market.times import iso
from foxhunt_rt.results.journal import JOURNAL
from report.pages import HOSTILE, Page, rows_of
from workflows.paper.desk import FIRST, altered, entries, journal

FORMATS = Path(__file__).parents[2] / "formats"


def page_of(folder):
    done = foxhunt("report", folder)
    assert done.status == 0, done.stderr
    return Page((folder / "report.html").read_text())


def traded(agent, folder, history, first=FIRST, **settings):
    for part in (history[:first], history):
        PaperTrader(agent, folder, part, catch_up=True, **settings).close()
    return page_of(folder)


def promising(agent, **figures):
    return altered(agent, tested=replace(unwrap(agent)[0].tested, **figures))


def test_a_running_traders_folder_is_reported_from_its_first_moment(trader, folder, feed, expected):
    for bar in feed[:2]:
        assert page_of(folder).headline == "There is no record yet."
        trader.step(bar)
    list(map(trader.step, feed[2:20]))
    with (folder / JOURNAL).open("a") as file:
        file.write('{"kind": "bar", "ti')  # as in the middle of a save
    page = page_of(folder)
    assert (page.headline, page.warnings) == ("It is too early to judge this record.", [])
    figures = dict(rows_of(page.panel("Figures")))
    assert figures["profit"] == amount(expected[19]["total_cash_pnl"], "+")
    assert figures["Sharpe ratio"] == "n/a"
    assert "too few bars to say" in page.text


@pytest.mark.parametrize(("mean", "side"), [(0.01, "below"), (0, "within"), (-0.01, "above")])
def test_a_month_is_held_against_the_tests(agent, bars, folder, mean, side):
    days = bars[:440].to_frame()
    days["time"] += 287 * (days["time"] - days["time"][0])
    daily = altered(promising(agent, mean_return=mean, return_std=0.001), bar_seconds=86_400)
    page = traded(daily, folder, days, first=400)
    assert page.headline.startswith(f"The profit is {side} the range")
    (_, _, middle, _, reading), _ = rows_of(page.root.find(".//*[@id='verdict']"))
    assert (float(middle[:-1]), reading) == (pytest.approx(40 * 100 * mean, abs=0.1), side)
    assert any("too late to trade" in text and "in 39 bars" in text for text in page.warnings)


@pytest.mark.parametrize(
    ("changes", "settings", "first", "reason"),
    [
        ({"tested": None}, {}, FIRST, "stored by an earlier release"),
        ({}, {"sizing": "risk"}, FIRST, "not sized as in its tests: sizing changed"),
        ({}, {}, 400, "not out of sample"),
    ],
)
def test_a_record_with_no_range_says_why(agent, bars, folder, changes, settings, first, reason):
    page = traded(altered(agent, **changes), folder, bars[: first + 5], first, **settings)
    assert page.headline == "There is no range to hold this record against."
    assert reason in " ".join(page.warnings) and "range of the tests" not in page.text


def test_an_agent_that_stays_out_as_it_did_in_its_tests_is_within_their_range(agent, bars, folder):
    idle = promising(agent, mean_return=0, return_std=0, long_run_std=0, trades=0)
    config = Config(**dict(agent.config) | {"positions": (0, 1, 2)})
    idle = altered(idle, weights=0 * unwrap(agent)[0].weights, config=config)
    page = traded(idle, folder, bars[: FIRST + 5])
    assert [row[-1] for row in rows_of(page.root.find(".//*[@id='verdict']"))] == [
        "within so far"
    ] * 2
    assert "There were no trades" in page.text and "none is expected" in page.text
    assert not any("nan" in each.get("d", "") for each in page.root.iter())


def test_other_costs_a_final_agent_and_a_hostile_name_are_shown(agent, bars, folder):
    final = altered(agent, is_final=True)
    for stop in (FIRST, FIRST + 5):
        PaperTrader(final, folder, {HOSTILE: bars[:stop]}, catch_up=True, cost_bps=3).close()
    page = page_of(folder)
    assert "it was tested with cost_bps=1" in " ".join(page.warnings)
    assert "never tested itself" in page.text and HOSTILE[:60] in page.text


def test_inputs_that_have_drifted_are_named_in_the_report_and_at_each_start(agent, folder):
    bars = planted_market("noise", 5035, 1).bars
    scaler = Scaler.fit(compute_features(bars[:4999]).values[WARMUP_BARS:])
    long_trained = altered(agent, scaler=scaler, seen=tuple(map(iso, bars.time[[288, 4999]])))
    rows = bars.to_frame()
    assert "No input has drifted" in traded(long_trained, folder / "calm", rows, 5000).text
    rows.loc[5000:, ["volume", "taker_buy_volume"]] *= 10
    page = traded(long_trained, folder / "busy", rows, 5000)
    assert "have drifted" in page.warnings[0] and "volume_1 (+" in page.warnings[0]
    with PaperTrader(long_trained, folder / "busy") as trader:
        assert page.warnings[0] in trader.warnings


@pytest.mark.parametrize("name", ["1", "2", "2/portfolio", "3", "4", "5"])
def test_a_state_from_before_journals_begins_one(name, tmp_path):
    stored = FORMATS / name
    folder = shutil.copytree(stored / "paper", tmp_path / "paper")
    assert "has no journal yet" in foxhunt("report", folder).stderr
    options = {"signals": stored / "signals.csv"} if "portfolio" in name else {}
    later = [json.loads(line) for line in (stored / "later.jsonl").read_text().splitlines()]
    with PaperTrader(stored / "run/fold-0/agent.safetensors", folder, **options) as trader:
        first, *_, last = (trader.step(line["bar"]) for line in later)
    assert entries(folder)[0]["total_cash_pnl"] == first["total_cash_pnl"]
    made = sum(bar["cash_pnl"] for bar in journal(folder))
    assert made == pytest.approx(last["total_cash_pnl"] - first["total_cash_pnl"])
    warnings = " ".join(page_of(folder).warnings)
    assert "began after the account did" in warnings and "has no range" in warnings


def test_a_stored_journal_is_reported_as_it_was_and_goes_on(tmp_path):
    folder = shutil.copytree(FORMATS / "paper-6/paper", tmp_path / "paper")
    page, stored = page_of(folder), (folder / JOURNAL).read_bytes()
    assert rows_of(page.root.find(".//*[@id='verdict']")) == [
        ["Total return", "+1.22%", "+0.48%", "-0.32% to +1.27%", "within so far"],
        ["Trades", "9", "10", "2 to 31", "within so far"],
    ]
    agents = [row[3:5] for row in rows_of(page.panel("Agents"))]
    assert agents == [["21", "+0.29171"], ["36", "+0.87914"]]

    later = list(map(json.loads, (FORMATS / "paper-6/later.jsonl").read_text().splitlines()))
    with PaperTrader(FORMATS / "5/run/fold-0/agent.safetensors", folder) as trader:
        for line in later:
            now = trader.step(line["bar"])
            for key, then in line["answer"].items():
                assert now[key] == pytest.approx(then, abs=1e-5), key
    assert (folder / JOURNAL).read_bytes().startswith(stored)
    assert len(journal(folder)) == 58 + len(later) - 1  # the first was its last bar again
