import pytest

from foxhunt_rt import Config
from foxhunt_rt.evaluation import warnings
from foxhunt_rt.evaluation.study.warnings import about_controls
from foxhunt_rt.market.universe import Universe
from support.runs import market

SOUND = {
    "start": "2024-01-01T00:00:00+00:00",
    "end": "2024-06-01T00:00:00+00:00",
    "trades": 500,
    "win_rate": 0.6,
    "cash_pnl": 0.1,
    "sharpe": 1.0,
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"trades": 0, "win_rate": None, "sharpe": None}, "made no trades"),
        ({"trades": 99}, "too few trades (99)"),
        ({"end": "2024-01-20T00:00:00+00:00"}, "Sharpe ratio is mostly noise"),
        ({"cash_pnl": -0.1, "net_return": 0.1}, "won most of its trades and still lost money"),
    ],
)
def test_a_misleading_test_gets_its_warning(change, words):
    (warning,) = warnings.about_test("It", SOUND | change)
    assert words in warning


def fold_of(reward, exposure=1.0, figures=SOUND):
    """Its hurdle of 2 comes to 0.02 a unit."""
    validation = figures | {"mean_reward": reward, "exposure": exposure}
    epoch = {"independent_bars": 10_000, "train": {"bars": 40_000}, "validation": validation}
    fold = {"fold": 0, "selected_features": None, "forecast": None, "best_epoch": 1}
    return fold | {"test": figures, "epochs": [epoch], **epoch}


@pytest.mark.parametrize(
    ("reward", "exposure", "words"),
    [
        (0.021, 1, None),
        (0.011, 0.5, None),
        (0.019, 1, "cleared hurdle=2"),
        (0.0, 1, "no epoch had a positive"),
        (-0.001, 1, "no epoch had a positive"),
    ],
)
def test_a_fold_is_called_out_only_if_no_epoch_earned_enough_on_validation(reward, exposure, words):
    found = warnings.about_fold(fold_of(reward, exposure), Config(hurdle=2))
    assert [words in text for text in found] == ([True] if words else [])


def test_a_fold_that_stays_out_gets_one_warning():
    flat = fold_of(0, 0, SOUND | {"trades": 0, "win_rate": None, "sharpe": None})
    (warning,) = warnings.about_fold(flat, Config())
    assert "stays out" in warning


@pytest.mark.parametrize(("selected", "count"), [(None, 0), (["return_1"], 0), ([], 1)])
def test_a_fold_that_trades_with_no_feature_selected_is_called_out(selected, count):
    found = warnings.about_fold(fold_of(1) | {"selected_features": selected}, Config())
    assert ["no feature was selected" in text for text in found] == [True] * count


@pytest.mark.parametrize("hurdle", [0, 3])
@pytest.mark.parametrize("select", [False, True])
def test_staying_out_is_put_down_only_to_the_settings_that_are_on(hurdle, select):
    why = warnings.why_flat(Config(hurdle=hurdle, select_features=select))
    assert ("hurdle=0" in why, "select_features=off" in why) == (bool(hurdle), select)


@pytest.mark.parametrize(
    ("leaks", "verdict", "count"),
    [
        ((False, True), "inconclusive", 1),
        ((False, True), "helps", 0),
        ((False, False), "inconclusive", 0),
        ((True, True), "inconclusive", 0),
    ],
)
def test_a_control_that_does_not_help_is_called_out(leaks, verdict, count):
    arms = [{"name": name, "leak": leak} for name, leak in zip("ab", leaks, strict=True)]
    comparisons = [{"arm": "b", "verdict": verdict}]
    assert len(list(about_controls(arms, comparisons))) == count


def test_trading_is_called_free_only_if_both_costs_are_zero():
    (warning,) = warnings.about_inputs(Universe.of(market()), Config(cost_bps=0))
    assert "Costs are zero" in warning
    assert not list(
        warnings.about_inputs(Universe.of(market()), Config(cost_bps=0, cost_per_unit=0.25))
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [({}, None), ({"ruined": True}, "was ruined"), ({"cash_pnl": -1}, "Sharpe ratio is positive")],
)
def test_a_ruin_and_a_sharpe_ratio_that_belies_a_loss_are_called_out(change, words):
    found = warnings.about_account(SOUND | {"ruined": False} | change, Config())
    assert [words in text for text in found] == ([True] if words else [])


@pytest.mark.parametrize(("positions", "count"), [((-1, 0.5), 0), ((0, 0.01), 1), ((-2, 1), 1)])
def test_buy_and_hold_of_another_size_than_the_agent_is_called_out(positions, count):
    assert len(list(warnings.about_size(Config(positions=positions)))) == count


@pytest.mark.parametrize(
    ("low", "reward", "trades", "words"),
    [
        (0.01, 0.01, 200, []),
        (0.01, -0.01, 200, ["no profit on validation"]),
        (-0.01, 0.01, 200, ["trades on what may be luck. This much data"]),
        (-0.01, 0, 0, ["beyond luck. This much data", "stays out"]),
        (0.01, 0, 0, ["no way to trade it", "stays out"]),
    ],
)
def test_a_fold_says_whether_its_forecast_has_skill_and_is_traded(low, reward, trades, words):
    forecast = {"skill": {"interval": [low, 0.03]}, "detectable_sharpe": 2}
    fold = fold_of(reward, figures=SOUND | {"trades": trades}) | {"forecast": forecast}
    found = list(warnings.about_fold(fold, Config()))
    assert all(part in text for part, text in zip(words, found, strict=True))
