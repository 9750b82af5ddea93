import json

import numpy as np
import pytest
from scipy import stats

from report.pages import Page, rewrite, rows_of

BARS = 2400  # 100 days, so ten blocks
STEADY = np.full(BARS, 1e-4)
SWINGS = np.repeat([1e-3, -1e-3] * 5, BARS // 10)


@pytest.mark.parametrize(
    ("returns", "others", "ending"),
    [
        (STEADY, {}, "made money, more than luck would explain. It beat every baseline."),
        (STEADY, {"ridge": 2e-4}, "But ridge made more."),
        (STEADY, {"buy_and_hold": SWINGS}, "But its lead over buy-and-hold could be luck."),
        (STEADY + SWINGS, {}, "made money, but that cannot be told from luck."),
        (-STEADY, {}, "lost money, more than luck would explain."),
        (STEADY, {"trades": 99}, "made money, on too few trades to tell skill from luck."),
        (0 * STEADY, {"trades": 0}, "no trades, so the test neither made nor lost money."),
    ],
)
def test_the_headline_says_what_the_test_shows(backtest, returns, others, ending):
    page = Page.of(backtest(returns, **others))
    assert page.headline.endswith(ending)
    assert "One run is one seed" in page.text


def test_a_lead_has_students_interval_over_blocks_corrected_for_three_baselines(backtest):
    parts = (STEADY + SWINGS - 2e-5).reshape(10, -1).sum(axis=1)
    low, high = stats.t.interval(1 - 0.05 / 3, 9, parts.sum(), 10 * stats.sem(parts))
    verdict = Page.of(backtest(STEADY + SWINGS, ridge=2e-5)).root.find(".//*[@id='verdict']")
    interval = f"{low:+.2%} to {high:+.2%}"
    assert rows_of(verdict)[2] == ["ridge", "+4.80%", "+19.20%", interval, "ahead, within luck"]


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
    for words in ("Costs are zero", "too few trades", "Slot 121 is an in-sample"):
        assert any(words in warning for warning in page.warnings)
    assert "with no costs charged" in page.headline


@pytest.mark.parametrize(
    ("key", "inside", "outside", "epoch", "words"),
    [
        ("mean_reward", 0.2, -0.01, "kept", "reward is +0.2000 in-fold but -0.0100 in the test"),
        ("aux_dir_acc", 0.9, 0.5, "kept", "is 90.0% in-fold but 50.0% in the test"),
        ("aux_dir_acc", 0.9, 0.5, "last", "is 90.0% in-fold but 50.0% on validation"),
        ("aux_dir_acc", 0.9, 0.8, "kept", None),  # most of the edge held
        ("aux_dir_acc", 0.51, 0.49, "kept", None),  # luck
        ("mean_reward", -0.1, -0.5, "kept", None),  # there was nothing to lose
    ],
)
def test_memorisation_is_a_large_fall_from_a_real_in_fold_edge(
    copy, key, inside, outside, epoch, words
):
    def plant(summary):
        for fold in summary["folds"]:
            last = fold["epochs"][-1]
            pairs = {"kept": (fold["train"], fold["test"])}
            pairs["last"] = last["train"], last["validation"]
            for figures in (*pairs["kept"], *pairs["last"]):
                figures.update(mean_reward=0, aux_dir_acc=0.5, aux_dir_samples=500)
            pairs[epoch][0][key], pairs[epoch][1][key] = inside, outside

    rewrite((folder := copy("run")) / "summary.json", plant)
    first = Page.of(folder).warnings[0]
    assert words in first if words else "memorisation" not in first
