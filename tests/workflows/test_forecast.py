"""The default agent, which is paid by a fitted forecast, through each command."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from faults.test_odd_markets import MARKETS
from foxhunt_rt import Config, PaperTrader
from foxhunt_rt.config import fitted
from foxhunt_rt.jobs import preparation
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.workflows.study.plan import Plan
from report.pages import Page, rows_of
from support.portfolios import DAYS, TEST_START, daily, with_other_future
from support.runs import DEVICES, FORECASTING, TINY, market


def with_lasting_news(seed, days=DAYS):
    """Bars, and a signal each of whose values moves the price over the next weeks."""
    news, noise = np.random.default_rng(seed).standard_normal((2, len(days)))
    drift = 4 * pd.Series(news).ewm(span=16, adjust=False).mean().shift(fill_value=0).to_numpy()
    return daily(0.01 * (0.5 * drift + noise), days), pd.DataFrame({"news": news}, days)


FRAMES, TABLES = ({f"S{n}": with_lasting_news(n)[part] for n in range(4)} for part in (0, 1))
SIGNALS = pd.concat(TABLES, names=["symbol"])


@pytest.fixture(scope="module", params=DEVICES)
def run(request, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("run"), FORECASTING | {"test_start": TEST_START}
    result = foxhunt_rt.train(FRAMES, folder, signals=SIGNALS, device=request.param, **settings)
    return SimpleNamespace(folder=folder, result=result, device=request.param)


def test_the_forecast_finds_the_signal_and_how_long_it_lasts_and_the_agent_trades_it(run):
    test, forecast = run.result["test"], run.result["folds"][0]["forecast"]
    assert next(iter(forecast["terms"])) == "news, averaged over 16 bars"
    assert forecast["skill"]["interval"][0] > 0.2 and forecast["test_skill"]["interval"][0] > 0.2
    assert test["total_return"] > 0.7 * test["banded"]["total_return"] > 0


def test_the_report_shows_the_skill_with_its_interval_and_the_band(run):
    page, skill = Page.of(run.folder), run.result["folds"][0]["forecast"]["skill"]
    low, high = skill["interval"]
    assert rows_of(page.panel("The forecast"))[0][1] == (
        f"{skill['correlation']:+.4f} ({low:+.4f} to {high:+.4f})"
    )
    assert "forecast band" in page.text and "what the agent adds" in page.text
    assert rows_of(page.panel("What the agent leans on"))[0][0] == "news (signal)"


def test_the_agents_one_file_repeats_its_test(run):
    agent = run.folder / "fold-0" / "agent.safetensors"
    again = foxhunt_rt.backtest(agent, FRAMES, signals=SIGNALS, start=TEST_START, device=run.device)
    pd.testing.assert_frame_equal(again.bars, run.result.bars, check_exact=True)
    assert again["banded"] == run.result["test"]["banded"]


@pytest.mark.parametrize(
    "settings", [FORECASTING, TINY | {"bridge": "held_out"}], ids=["paid", "121"]
)
def test_paper_trading_equals_the_backtest_across_restarts(tmp_path, settings):
    bars, signals = FRAMES["S0"], TABLES["S0"]
    (agent,) = foxhunt_rt.train(bars[:850], signals=signals, device="cpu", **settings).agents
    answers = []
    for part in np.array_split(bars[850:].reset_index().to_dict("records"), 3):
        with PaperTrader(agent, tmp_path, bars[:850], signals=signals) as trader:
            answers += map(trader.step, part)
    test = foxhunt_rt.backtest(agent, bars, signals=signals, start=DAYS[850]).bars
    assert test["forecast"].all()
    assert [each["q"] for each in answers] == test[["q_0", "q_1", "q_2"]].to_numpy().tolist()
    assert [each["p_up"] for each in answers] == list(test["p_up"])


def test_another_future_changes_no_earlier_forecast_or_target(run):
    frames = {name: with_other_future(frame, DAYS[760], 9) for name, frame in FRAMES.items()}
    signals = SIGNALS.mul(
        np.where(SIGNALS.index.get_level_values("time") < DAYS[760], 1, -3), axis=0
    )
    settings = FORECASTING | {"test_start": TEST_START, "device": run.device}
    other, first = foxhunt_rt.train(frames, signals=signals, **settings).bars, run.result.bars
    before = first["time"] < DAYS[760]
    assert first["target"][before].nunique() > 1 and (other["target"] != first["target"]).any()
    pd.testing.assert_frame_equal(other[before], first[before], check_exact=True)


@pytest.mark.parametrize("cost_bps", [0, 1])
def test_with_nothing_found_it_stays_out_and_says_what_it_could_have_found(cost_bps):
    bars = planted_market("noise", 4000, 0).bars
    result = foxhunt_rt.train(bars, device="cpu", cost_bps=cost_bps, **FORECASTING)
    (fold,) = result["folds"]
    assert result["test"]["trades"] == 0 and not result.bars["forecast"].any()
    years = (
        pd.Timestamp(fold["validation"]["end"]) - pd.Timestamp(fold["train"]["start"])
    ) / pd.Timedelta(days=365.25)
    sharpe = fold["forecast"]["detectable_sharpe"]
    assert 4 < sharpe * years**0.5 < 6
    assert any(f"Sharpe ratio of about {sharpe:.1f} after" in text for text in result["warnings"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", MARKETS)
def test_an_odd_market_gives_a_finite_forecast(name):
    bars = MARKETS[name](market().to_frame())
    result = foxhunt_rt.train(bars, device="cpu", **FORECASTING | {"updates_per_cycle": 2})
    assert np.isfinite(result.bars.select_dtypes("number")).all(axis=None)


@pytest.mark.parametrize("device", DEVICES)
def test_slot_121_can_be_a_forecast_that_is_no_better_in_training_than_out_of_it(device):
    bars, settings = planted_market("revert", 6000, 1, ic=0.5).bars, TINY | {"bridge": "held_out"}
    result = foxhunt_rt.train(bars, device=device, **settings)
    (fold,) = result["folds"]
    assert min(fold[window]["aux_dir_acc"] for window in ("train", "validation", "test")) > 0.6
    np.testing.assert_array_equal(result.bars["p_up"] > 0.5, result.bars["forecast"] > 0)
    assert result["config"]["reward"] == "per_bar"


def test_settings_that_do_nothing_under_a_forecast_are_named():
    idle = {"reward": "forecast", "hurdle": 5, "brackets": False, "stop_multiple": 2}
    result = foxhunt_rt.train(
        market(), device="cpu", **FORECASTING | {"updates_per_cycle": 1}, **idle
    )
    assert sum(f"so {key} did nothing" in text for key in idle for text in result["warnings"]) == 2


def test_a_study_fits_once_a_fold_and_says_what_its_seeds_vary(tmp_path, monkeypatch):
    fits, fit = [], preparation.cross_fit
    monkeypatch.setattr(preparation, "cross_fit", lambda *given: fits.append(1) or fit(*given))
    arms, settings = (
        {"both": {}, "long": {"positions": (0, 1)}},
        FORECASTING | {"updates_per_cycle": 2},
    )
    study = foxhunt_rt.study(
        market(), tmp_path, arms=arms, seeds=2, device="cpu", **settings | {"folds": 2}
    )
    assert len(fits) == 2 and not study["failures"]
    assert any("share one forecast a fold" in text for text in study["warnings"])
    assert all(arm["banded"] for arm in study["arms"])


@pytest.mark.parametrize(
    ("settings", "reward", "brackets", "n_step"),
    [
        ({}, "forecast", False, 1),
        ({"stop_multiple": 2, "n_step": 2}, "forecast", True, 2),
        ({"hurdle": 2}, "per_bar", True, 3),
        ({"select_features": True}, "per_bar", True, 3),
        ({"reward": "per_trade"}, "per_trade", True, 3),
        ({"reward": "forecast", "hurdle": 2}, "forecast", False, 1),
    ],
)
def test_a_guard_selects_realised_rewards_and_their_defaults(settings, reward, brackets, n_step):
    config = fitted(Config(**settings), 60, 1)
    assert (config.reward, config.brackets, config.n_step) == (reward, brackets, n_step)
    assert fitted(Config(**config.model_dump()), 60, 1).model_dump() == config.model_dump()


@pytest.mark.parametrize(
    ("other", "rewards", "brackets"),
    [
        ({"cost_bps": 2}, ["forecast", "forecast"], [False, False]),
        ({"reward": "per_bar"}, ["forecast", "per_bar"], [False, True]),
        ({"reward": "per_trade"}, ["per_bar", "per_trade"], [True, True]),
        ({"hurdle": 0}, ["per_bar", "per_bar"], [True, True]),
        ({"bridge": "held_out"}, ["per_bar", "per_bar"], [True, True]),
        ({"stop_multiple": 2}, ["forecast", "forecast"], [True, True]),
        ({"brackets": "off"}, ["forecast", "forecast"], [True, False]),
        ({"brackets": "on"}, ["forecast", "forecast"], [False, True]),
    ],
)
def test_what_one_arm_takes_for_granted_holds_for_its_rivals(other, rewards, brackets):
    plan = Plan.of(Config(), {"plain": {}, "other": other}, 1)
    configs = [fitted(arm.config, 60, 1) for arm in plan.arms]
    assert ([each.reward for each in configs], [each.brackets for each in configs]) == (
        rewards,
        brackets,
    )
