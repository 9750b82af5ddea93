"""A stock that splits while it is traded, against an account that had the new shares all along."""

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import PaperTrader
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.market.bars import PRICES
from foxhunt_rt.market.times import iso
from foxhunt_rt.results.record import Record
from foxhunt_rt.workflows.paper.splits import split_in
from foxhunt_rt.workflows.paper.state import SHARES, STATE, State
from support.portfolios import DAYS, wandering
from support.runs import TINY
from workflows.paper.desk import (
    FIRST,
    altered,
    assert_same_money,
    contents,
    entries,
    journal,
    with_quotes,
)

START, SPLIT, END = 700, 704, 712
FINAL = {"A": wandering(1, days=DAYS[: END + 2]), "B": wandering(2, days=DAYS[: END + 2], price=30)}
WAYS = ["restated", "split ratio", "adj_close"]


@pytest.fixture(scope="module")
def holder():
    """It is never flat for long, so that a trade is open at the split."""
    settings = TINY | {"positions": (-1, 0.3, 1), "time_limit": 8, "borrow_rate": 0.05}
    history = {name: frame[:START] for name, frame in FINAL.items()}
    return foxhunt_rt.train(history, device="cpu", **settings).agents[0]


def in_old_shares(frame, ratio, rows=slice(None)):
    frame = frame.copy()
    frame.loc[frame.index[rows], frame.columns.isin([*PRICES, "quoted_spread"])] *= ratio
    sizes = ["volume", "taker_buy_volume", "order_flow_imbalance"]
    frame.loc[frame.index[rows], frame.columns.isin(sizes)] /= ratio
    return frame


def known_on(day, ratio, way="restated"):
    """The history that a vendor gives on that day."""
    final = FINAL["A"][: day + 1]
    frame = in_old_shares(final, ratio, slice(SPLIT))
    if day >= SPLIT and way == "restated":
        frame = final
    elif way == "adj_close":
        frame[way] = final["close"] * (ratio if day < SPLIT else 1)
    elif way == "split ratio":
        frame[way] = np.where(frame.index == DAYS[SPLIT], ratio, 1)
    return {"A": frame, "B": FINAL["B"][: day + 1]}


def job(agent, folder, history, **options):
    with PaperTrader(agent, folder, history, catch_up=True, **options) as trader:
        return trader


def of_a(folder):
    return [bar for bar in journal(folder) if bar["symbol"] == "A"]


def assert_same_orders(ours, theirs, unit=1):
    for order, other in zip(ours, theirs, strict=True):
        sizes = {key: unit * other[key] for key in ("quantity", "position")}
        assert order == pytest.approx(other | sizes if order["symbol"] == "A" else other)


@pytest.mark.parametrize(
    ("way", "ratio"), [*zip(WAYS * 2, [4, 0.1, 1.5, 1 / 3, 3, 0.2], strict=True)]
)
def test_under_risk_a_split_leaves_the_backtests_money_and_orders(holder, folder, way, ratio):
    for day in (START, SPLIT - 1, SPLIT, SPLIT + 1, END):
        trader = job(holder, folder, known_on(day, ratio, way))
        calm = job(holder, folder / "calm", known_on(day, 1))
        if day >= SPLIT:
            assert_same_orders(trader.to_place, calm.to_place)
        said = " ".join(trader.warnings)
        assert (f"each share is {ratio:.6g} from" in said) == (day == SPLIT) and "jump" not in said
    before, after = of_a(folder)[SPLIT - START - 1 :][:2]
    assert before["quantity"] * after["quantity"] > 0 and after["shares"] == pytest.approx(ratio)
    foxhunt_rt.backtest(holder, known_on(END + 1, ratio, way), folder / "test", start=DAYS[START])
    assert_same_money(folder, folder / "test")


@pytest.mark.parametrize(("way", "ratio"), [*zip(WAYS, [4, 0.1, 1.5], strict=True)])
def test_a_unit_keeps_its_worth(holder, folder, way, ratio):
    """So it is the backtest's one new share, times the ratio."""
    options = {"sizing": "units", "daily_loss_limit": 1.5, "symbols": ["A"]}
    worth = {"point_value": ratio}
    for day in (START, SPLIT - 1, SPLIT, END):
        trader = job(holder, folder, known_on(day, ratio, way), **options)
        calm = job(holder, folder / "calm", known_on(day, 1), **options, **worth)
        if day >= SPLIT:
            assert_same_orders(trader.to_place, calm.to_place, ratio)
        assert (f"now {ratio:g} shares" in " ".join(trader.warnings)) == (day == SPLIT)
    test = foxhunt_rt.backtest(holder, FINAL, start=DAYS[START], **options, **worth).bars[:-1]
    ours, theirs = (Record.of(entries(each)) for each in (folder, folder / "calm"))
    assert ours.tables.bars["cash_pnl"] == pytest.approx(test["cash_pnl"].to_numpy())
    assert ours.tables.bars["quantity"] == pytest.approx(ratio * test["quantity"].to_numpy())
    assert ours.tables.bars["quantity"][SPLIT - START] and len(ours.tables.trades)
    for table, columns in {
        "hindsight": ["close", "costs", "traded"],
        "trades": ["entry_price", "exit_price", "cash_pnl"],
    }.items():
        one, other = (getattr(each.tables, table).frame()[columns] for each in (ours, theirs))
        pd.testing.assert_frame_equal(one, other)
    assert ours.tables.accounts.agent.returns == pytest.approx(theirs.tables.accounts.agent.returns)
    assert ours.terms[0].stake == pytest.approx(theirs.terms[0].stake)
    assert "Price and trades" in trader.report().read_text()


def test_a_retrained_agent_keeps_the_unit_and_its_range_allows_for_that(holder, folder):
    options = {"sizing": "units", "symbols": ["A"], "capital": 1000}
    config = foxhunt_rt.Config(**dict(holder.config) | {"capital": 1000})
    old = altered(holder, config=config)
    new = altered(old, weights=unwrap(old)[0].weights * 0.5)
    for agent, day in ((old, SPLIT - 1), (old, SPLIT), (new, END)):
        trader = job(agent, folder, known_on(day, 4), retrained=True, **options)
    assert trader.to_place[0]["position"] == 4 * of_a(folder)[-1]["target"] != 0
    assert [term.stake for term in Record.of(entries(folder)).terms] == [1000, 4000]


@pytest.mark.parametrize("way", WAYS)
def test_a_split_among_missed_days_is_found(holder, folder, way):
    for day in (START, SPLIT - 3, END):
        job(holder, folder, known_on(day, 4, way))
    foxhunt_rt.backtest(holder, FINAL, folder / "test", start=DAYS[START])
    assert_same_money(folder, folder / "test")


def test_a_split_in_a_feed_is_taken_as_in_a_file(holder, folder):
    job(holder, folder, known_on(START, 4))
    raw = pd.concat(known_on(END, 4, "split ratio"), names=["symbol"]).reset_index()
    with PaperTrader(holder, folder) as trader:
        for row in (
            raw[raw["time"] > DAYS[START]].sort_values(["time", "symbol"]).to_dict("records")
        ):
            trader.step(row)
    foxhunt_rt.backtest(holder, FINAL, folder / "test", start=DAYS[START])
    assert_same_money(folder, folder / "test")


@pytest.mark.parametrize("sizing", ["risk", "units"])
def test_an_exit_in_the_splits_bar_is_in_the_new_shares(holder, folder, sizing):
    options = {"sizing": sizing, "time_limit": 1}
    wanted = job(holder, folder, known_on(SPLIT - 1, 4), **options).to_place[0]["position"]
    ended = job(holder, folder, known_on(SPLIT, 4), **options).exits[0]
    assert (ended["symbol"], ended["quantity"]) == ("A", 4 * abs(wanted))


def test_orders_that_are_shown_again_after_a_restatement_are_in_the_new_shares(holder, folder):
    for day in (START, SPLIT - 1):
        job(holder, folder, known_on(day, 4))
        calm = job(holder, folder.with_name("calm"), known_on(day, 1))
    saved, trader = contents(folder), job(holder, folder, known_on(SPLIT - 1, 1))
    assert_same_orders(trader.to_place, calm.to_place)
    assert "each share into 4" in " ".join(trader.warnings) and contents(folder) == saved


@pytest.mark.parametrize("is_retrained", [False, True])
def test_all_that_the_features_remember_is_in_the_new_shares(agent, bars, folder, is_retrained):
    final = with_quotes(bars)[: FIRST + 2].to_frame()
    options = {"halts": True, "sizing": "risk"}
    job(agent, folder / "split", in_old_shares(final[:-1], 3), **options)
    job(agent, folder / "calm", final[:-1], **options)
    if is_retrained:
        weights = unwrap(agent)[0].weights * 0.5
        agent = altered(agent, weights=weights, seen=(iso(bars.time[0]), iso(bars.time[FIRST])))
    for name in ("split", "calm"):
        job(agent, folder / name, final, retrained=is_retrained, **options)
    states = [State.load(folder / name / STATE) for name in ("split", "calm")]
    ours, theirs = (state.tracks["data"].features for state in states)
    assert states[0].took_over == is_retrained
    assert ours.pop(SHARES) == 3 and ours.keys() == theirs.keys()
    for key, values in theirs.items():
        np.testing.assert_allclose(ours[key], values, rtol=1e-6, atol=1e-9, err_msg=key)


@pytest.mark.parametrize(
    ("restate", "volume", "ratio"),
    [
        (lambda x: (x / 7).round(2), 1, 7),
        (lambda x: (x / 1.5).round(2), 1, 1.5),
        (lambda x: x / 4 * 0.99, 1, 4),
        (lambda x: x / 1.5 * 0.99, 1.5, 1.5),
        (lambda x: x / 1.281, 1, 1),
        (lambda x: x * 0.98, 1, 1),
        (lambda x: x - x["close"].iloc[-2] / 2, 1, 1),
    ],
    ids=["cents", "cents 3:2", "dividend too", "by volume", "spin-off", "dividend", "roll"],
)
def test_only_a_splits_ratio_changes_the_shares(holder, folder, restate, volume, ratio, request):
    options = {"sizing": "units", "tick_size": 0.01, "roll_cost": True}
    for day in (START, SPLIT - 1):
        (before, _) = job(holder, folder, known_on(day, 1), **options).to_place
    history = known_on(SPLIT, 1)
    old = history["A"]
    new = history["A"] = old.assign(**restate(old[[*PRICES]]), volume=old["volume"] * volume)
    trader = job(holder, folder, history, **options)
    bar, order = of_a(folder)[-1], trader.to_place[0]
    assert bar["quantity"] == ratio * before["position"] != 0
    assert ("quantities stay as they were" in " ".join(trader.warnings)) == (ratio == 1)
    assert ("rolls" in bar["costs"]) == request.node.name.endswith("[roll]")
    held = of_a(folder)[-2]["quantity"] * ratio
    gap, move = new["open"].iloc[-1] - new["close"].iloc[-2], bar["close"] - new["open"].iloc[-1]
    assert bar["pnl"] + sum(bar["costs"].values()) == pytest.approx(
        held * gap + bar["quantity"] * move
    )
    assert order["stop_price"] == round(order["stop_price"], 2)


def test_a_large_payout_of_no_usual_ratio_is_cash(holder, folder):
    for day in (START, SPLIT - 1, SPLIT):
        trader = job(holder, folder, known_on(day, 1.281, "adj_close"), sizing="units")
    assert "no usual split" in " ".join(trader.warnings)
    assert of_a(folder)[-1]["quantity"] == of_a(folder)[-2]["target"] != 0


@pytest.mark.parametrize(
    ("fall", "ratio"),
    [(4.0003, 4), (1.25, 1.25), (1.3, 1.3), (1 / 35, 1 / 35), (0.4, 0.4), (1.05, 1), (1.47, 1)],
)
def test_a_ratio_is_one_of_small_whole_numbers(fall, ratio):
    assert split_in(fall) == ratio
