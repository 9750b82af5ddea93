import json

import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import Agent, Config, InputError
from foxhunt_rt.agent import reuse
from market.samples import with_book
from support.runs import with_another_future


@pytest.fixture
def backtest(run):
    """Fold 0's agent on its test window, unless told otherwise."""
    test = run.summary["folds"][0]["test"]

    def call(out=None, data=run.bars, **options):
        defaults = {"start": test["start"], "end": test["end"], "device": run.device}
        return foxhunt_rt.backtest(run.agent, data, out, **defaults | options)

    return call


def warns(summary, words):
    return any(words in warning for warning in summary["warnings"])


@pytest.mark.parametrize("fold", [0, 1])
def test_a_fold_s_test_window_reproduces_its_files_and_figures(run, tmp_path, fold):
    folder, test = run.folder / f"fold-{fold}", run.summary["folds"][fold]["test"]
    agent = Agent.load(folder / "agent.safetensors", device=run.device)
    summary = foxhunt_rt.backtest(
        agent, run.bars.to_frame(), tmp_path, start=test["start"], end=test["end"]
    )

    for name in ("bars.parquet", "hindsight.parquet", "trades.csv"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
    assert {key: summary[key] for key in test} == test
    assert summary["device"] == run.summary["device"]
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert not any(warns(summary, words) for words in ("overlaps", "warm up", "order flow"))


def test_changing_later_bars_changes_no_decision(run, backtest, tmp_path):
    backtest(tmp_path, with_another_future(run.bars, 781))
    before, after = (pd.read_parquet(f / "bars.parquet") for f in (run.agent.parent, tmp_path))
    known = before["time"] <= pd.Timestamp(run.bars.time[780], tz="UTC")

    assert 0 < known.sum() < len(known)
    pd.testing.assert_frame_equal(before[known], after[known], check_exact=True)
    assert before["p_up"][known.sum()] != after["p_up"][known.sum()]


def test_it_starts_flat_and_ends_flat(run, backtest, tmp_path):
    backtest(tmp_path, start=run.bars.time[750])
    bars = pd.read_parquet(tmp_path / "bars.parquet")
    assert (bars["position"].iloc[0], bars["pnl"].iloc[0], bars["position"].iloc[-1]) == (0, 0, 0)
    assert bars["position"].any()


def test_costs_may_change_and_the_other_settings_stay_the_agent_s(run, backtest, tmp_path):
    summary = backtest(tmp_path, config=Config(cost_bps=0), cost_per_unit=0.5)
    trades = pd.read_csv(tmp_path / "trades.csv")

    assert summary["config"] == run.summary["config"] | {"cost_bps": 0, "cost_per_unit": 0.5}
    assert list(trades["gross_pnl"] - trades["pnl"]) == pytest.approx([1.0] * summary["trades"])
    assert summary["trades"] > 0


def test_a_point_value_prices_the_same_trades_in_cash(backtest, tmp_path):
    plain, summary = backtest(), backtest(tmp_path, point_value=50)
    trades = pd.read_csv(tmp_path / "trades.csv")

    assert summary["pnl"] == plain["pnl"] == plain["cash_pnl"] != 0
    assert summary["cash_pnl"] == pytest.approx(50 * trades["pnl"].sum())
    assert summary["buy_and_hold"]["cash_pnl"] == 50 * plain["buy_and_hold"]["pnl"]
    for points, cash in {"pnl": "cash_pnl", "gross_pnl": "gross_cash_pnl"}.items():
        assert list(trades[cash]) == pytest.approx(list(50 * trades[points]))


def test_brackets_may_be_turned_off(backtest, tmp_path):
    backtest(tmp_path / "on", time_limit=1)
    backtest(tmp_path / "off", time_limit=1, brackets=False)
    on, off = (set(pd.read_csv(tmp_path / f / "trades.csv")["exit_reason"]) for f in ("on", "off"))
    assert "timeout" in on
    assert off <= {"signal", "end"}


def test_a_neutral_slot_121_changes_the_q_values_from_the_second_bar(run, backtest, tmp_path):
    backtest(tmp_path, eval_aux="neutral")
    live, neutral = (pd.read_parquet(f / "bars.parquet") for f in (run.agent.parent, tmp_path))
    assert live["q_0"][0] == neutral["q_0"][0]
    assert not live["q_0"].equals(neutral["q_0"])


@pytest.mark.parametrize(
    "setting", [{"positions": (0, 1)}, {"horizon": 20}, {"bridge": "off"}, {"seed": 1}]
)
def test_a_setting_that_shaped_the_agent_cannot_change(backtest, setting):
    with pytest.raises(InputError, match=f"trained with {next(iter(setting))}=.* cannot change"):
        backtest(**setting)


def test_the_settings_of_training_may_be_given_again(run, backtest):
    assert backtest(**run.settings)["config"] == run.summary["config"]


def test_another_bar_size_is_refused(run, backtest):
    with pytest.raises(InputError, match=r"300-second bars.* 900-second bars.* its own size"):
        backtest(bar="15m")

    minutes = run.bars.to_frame().assign(time=pd.date_range("2021", periods=1000, freq="min"))
    with pytest.raises(InputError, match="Pass --bar 300s"):
        backtest(data=minutes, start=None, end=None)
    assert backtest(data=minutes, start=None, end=None, bar="300s")["bars"] == 200


def test_another_source_of_order_flow_gets_a_warning(run, backtest):
    summary = backtest(data=run.bars.to_frame().drop(columns="taker_buy_volume"))
    assert warns(summary, "'taker_buy_volume' in training and is 'estimated' here")


def test_an_agent_that_learned_from_quotes_warns_without_them(run, tmp_path):
    quoted, agent = with_book(run.bars), tmp_path / "fold-0" / "agent.safetensors"
    foxhunt_rt.train(quoted, tmp_path, device=run.device, **run.settings)
    assert not warns(foxhunt_rt.backtest(agent, quoted, device=run.device), "order flow")
    summary = foxhunt_rt.backtest(agent, run.bars, device=run.device)
    assert warns(summary, "'taker_buy_volume+quotes' in training and is 'taker_buy_volume' here")


def test_a_single_bar_that_the_agent_has_seen_gets_a_warning(run, backtest, caplog):
    last_seen = pd.Timestamp(run.summary["folds"][0]["validation"]["end"])
    later, overlapping = backtest(start=last_seen + pd.Timedelta("5min")), backtest(start=last_seen)
    assert later["out_of_sample"] and not warns(later, "not out of sample")
    assert not overlapping["out_of_sample"] and warns(overlapping, "not out of sample")
    assert "not out of sample" in caplog.text


def test_bars_from_before_training_and_cold_features_get_warnings(run, backtest):
    summary = backtest(start=None, end=run.bars.time[50])
    assert warns(summary, "trained on later bars") and not summary["out_of_sample"]
    assert warns(summary, "to warm up, and have 0")


def test_a_fold_s_own_files_are_never_overwritten(run, backtest):
    with pytest.raises(InputError, match="already holds results"):
        backtest(run.agent.parent)


def test_less_history_than_in_training_gets_a_warning_until_the_longest_span(
    run, backtest, monkeypatch
):
    assert warns(backtest(data=run.bars[1:]), "have 699, so some decisions will differ")
    monkeypatch.setattr(reuse, "USUAL_SPAN", 699)
    assert not warns(backtest(data=run.bars[1:]), "warm up")


def test_a_trade_that_breaks_even_is_no_win(backtest, run, tmp_path):
    frame = run.bars.to_frame()
    for name in ("open", "high", "low", "close"):
        frame[name] = 1.1 + 2e-16 * (frame.index % 3)
    summary = backtest(tmp_path, frame, cost_bps=0, brackets=False)
    assert summary["trades"] > 0
    assert summary["gross_win_rate"] == summary["win_rate"] == 0
    assert not pd.read_csv(tmp_path / "trades.csv")[["gross_pnl", "pnl"]].any(axis=None)


def test_arguments_of_the_wrong_kind_are_named(run, backtest):
    with pytest.raises(InputError, match="agent must be a path, not DataFrame"):
        foxhunt_rt.backtest(run.bars.to_frame(), run.agent)
    with pytest.raises(InputError, match="out must be a path, not int"):
        foxhunt_rt.train(run.bars, 3)
    with pytest.raises(InputError, match="no device 0"):
        backtest(device=0)
    with pytest.raises(InputError, match="cost_per_unit cannot be"):
        backtest(cost_per_unit=1e308)
