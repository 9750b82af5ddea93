import json

import numpy as np
import pytest
from scipy import stats

from foxhunt_rt import Config
from foxhunt_rt.evaluation.memorisation import about_memorisation
from report.pages import Page, rewrite, rows_of, text_of

BARS = 2400  # 100 days, so ten blocks
STEADY = np.full(BARS, 1e-4)
SWINGS = np.repeat([1e-3, -1e-3] * 5, BARS // 10)


@pytest.mark.parametrize(
    ("returns", "others", "ending"),
    [
        (STEADY, {}, "made money, more than luck would explain. It beat every baseline."),
        (STEADY, {"ridge": 2e-4}, "But ridge made more."),
        (
            STEADY,
            {"close": 100 * (1 + SWINGS.cumsum())},
            "But its lead over buy-and-hold could be luck.",
        ),
        (STEADY + SWINGS, {}, "made money, but that cannot be told from luck."),
        (-STEADY, {}, "lost money, more than luck would explain."),
        (STEADY, {"trades": 99}, "made money, on too few trades to tell skill from luck."),
        (-10.1 * STEADY, {}, "was ruined: its equity fell to zero on 2020-02-11."),
        (0 * STEADY, {"trades": 0}, "no trades, so the test neither made nor lost money."),
    ],
)
def test_the_headline_says_what_the_test_shows(backtest, returns, others, ending):
    page = Page.of(backtest(returns, **others))
    assert page.headline.endswith(ending)
    assert "One run is one seed" in page.text


def test_a_lead_has_students_interval_over_blocks_corrected_for_four_baselines(backtest):
    parts = (STEADY + SWINGS - 2e-5).reshape(10, -1).sum(axis=1)
    low, high = stats.t.interval(1 - 0.05 / 4, 9, parts.sum(), 10 * stats.sem(parts))
    verdict = Page.of(backtest(STEADY + SWINGS, ridge=2e-5)).root.find(".//*[@id='verdict']")
    interval = f"{low:+.2%} to {high:+.2%}"
    assert rows_of(verdict)[3] == ["ridge", "+4.80%", "+19.20%", interval, "ahead, within luck"]


def test_a_backtest_of_bars_that_the_agent_has_seen_is_not_judged(copy):
    folder = copy("backtest")
    rewrite(folder / "summary.json", lambda summary: summary["warnings"].clear())
    page = Page.of(folder)
    assert "not out of sample" in page.headline
    assert "beyond luck" not in page.text
    assert "too few earlier bars to fit ridge" in page.text


def test_every_warning_is_shown_and_free_trading_is_in_the_headline(copy):
    folder = copy("run")
    page, recorded = Page.of(folder), json.loads((folder / "summary.json").read_text())["warnings"]
    assert page.warnings[-len(recorded) :] == recorded
    for words in ("Costs are zero", "too few trades"):
        assert any(words in warning for warning in page.warnings)
    assert "with no trading costs charged" in page.headline


def test_a_loss_in_money_is_a_loss_whatever_the_sum_of_the_bars_returns(backtest):
    close = np.tile([100.0, 50.0], 50)  # a unit held throughout loses 50 points
    returns = np.append(0, close[1:] / close[:-1] - 1)
    page = Page.of(backtest(returns, close=close))
    assert returns.sum() == 24
    assert page.headline.startswith("The test lost money")
    assert "went from 100.00 to 50, a total return of -50.00%" in page.text
    assert rows_of(page.panel("The agent and the baselines"))[5][:2] == ["max drawdown", "50.00%"]


SOUND = {"mean_reward": 0, "cash_pnl": 0, "bars": 1000, "aux_dir_acc": 0.5}
SOUND |= {"aux_dir_base_rate": 0.5, "aux_dir_samples": 500, "start": "2020"}
EARNED = {"mean_reward": 0.2, "cash_pnl": 3000}


@pytest.mark.parametrize(
    ("trained", "tested", "words"),
    [
        (EARNED, {"cash_pnl": -500}, "earned +3 a bar on its training bars, but -0.5 in the test"),
        (EARNED, {"cash_pnl": 2000}, None),  # the money held, whatever the reward did
        ({"cash_pnl": 3000}, {}, None),  # luck
        ({"mean_reward": -0.1}, {"mean_reward": -0.5}, None),  # there was nothing to lose
        ({"aux_dir_acc": 0.9}, {}, "on 90.0% of its training bars, but on 50.0% in the test"),
        ({"aux_dir_acc": 0.9}, {"aux_dir_acc": 0.8}, None),  # most of the edge held
        ({"aux_dir_acc": 0.51}, {"aux_dir_acc": 0.49}, None),  # luck
        ({"aux_dir_acc": 0.7, "aux_dir_base_rate": 0.7}, {}, None),  # it always said "up"
    ],
)
def test_memorisation_is_a_large_fall_from_a_real_edge_in_training(trained, tested, words):
    fold = {"train": SOUND | trained, "test": SOUND | tested}
    found = about_memorisation("It", [fold], fold["test"]["aux_dir_acc"], Config())
    assert [words in text for text in found] == ([True] if words else [])


@pytest.mark.parametrize("kept", [True, False])
def test_memorisation_is_of_the_kept_agent_and_quotes_the_table_beside_it(copy, kept):
    def plant(summary):
        summary["test"]["aux_dir_acc"] = 0.512
        for fold in summary["folds"]:
            fold["train"].update(SOUND | {"aux_dir_acc": 0.9 if kept else 0.5})
            fold["test"].update(aux_dir_acc=0.4, aux_dir_samples=500)
            fold["epochs"][-1]["train"].update(SOUND | EARNED | {"aux_dir_acc": 0.99})

    rewrite((folder := copy("run")) / "summary.json", plant)
    page = Page.of(folder)
    assert ["on 51.2% in the test" in each for each in page.warnings if "memoris" in each] == [
        True
    ] * kept
    assert "direction accuracy 51.2%" in text_of(page.panel("The agent and the baselines"))
