from itertools import combinations

import numpy as np
import pytest
from scipy.stats import rankdata

from foxhunt_rt import Config
from foxhunt_rt.evaluation.account import Account
from foxhunt_rt.evaluation.search.influence import influences
from foxhunt_rt.evaluation.search.overfitting import overfit_probability
from foxhunt_rt.evaluation.search.ranking import Score, Trial, choose
from foxhunt_rt.evaluation.search.warnings import about_choice


def trials_of(returns):
    ratios = (each.mean() / (each.std() or 1) for each in returns)
    scores = (Score(ratio, 0, 0, [*each]) for ratio, each in zip(ratios, returns, strict=True))
    return [Trial({"number": number}, score) for number, score in enumerate(scores)]


def test_a_score_is_the_yearly_sharpe_ratio_of_equal_stretches():
    time = np.datetime64("2020-01-01", "ns") + np.arange(1024) * np.timedelta64(1, "D")
    pnl = np.random.default_rng(0).normal(0.1, 1, 1024)
    account = Account.flat(time, Config(), 100, np.full(1024, 100.0)).making(pnl, pnl)
    score, stretches = Score.of(account, 7), pnl.reshape(256, 4).sum(axis=1) / 100
    assert score.returns == pytest.approx(stretches)
    yearly = stretches.mean() / stretches.std(ddof=1) * np.sqrt(365 / 4)
    assert score.sharpe == pytest.approx(yearly, rel=1e-3)
    assert Score.of(account.making(0 * pnl, 0 * pnl), 0).sharpe == 0


def test_the_overfit_probability_is_the_share_of_splits_with_a_logit_below_zero():
    returns, below = np.random.default_rng(1).normal(size=(6, 16, 3)), []
    for half in combinations(range(16), 8):
        sides = returns[:, half].reshape(6, -1), np.delete(returns, half, 1).reshape(6, -1)
        inside, outside = (side.mean(axis=1) / side.std(axis=1) for side in sides)
        rank = rankdata(outside)[inside.argmax()] / 7
        below.append(np.log(rank / (1 - rank)) < 0)
    assert 0.1 < np.mean(below) < 0.9
    assert overfit_probability(returns.reshape(6, -1)) == pytest.approx(np.mean(below))


def test_a_real_edge_is_not_overfitted_and_equal_trials_cannot_be_told():
    returns = np.random.default_rng(2).normal(size=(20, 256))
    assert overfit_probability(returns + (np.arange(20) == 3)[:, None]) == 0
    assert overfit_probability(returns[[0, 0, 0]]) is None
    assert overfit_probability(returns[:, :31]) is None


@pytest.mark.parametrize(("trading", "shared"), [(200, 0.0), (200, 0.9), (20, 0.0)])
def test_the_best_of_200_trials_on_noise_is_seldom_believed(trading, shared, monkeypatch):
    monkeypatch.setattr("foxhunt_rt.evaluation.search.ranking.overfit_probability", lambda _: None)
    rng, believed = np.random.default_rng(3), 0
    for _ in range(100):
        returns = np.zeros((200, 64))
        returns[:trading] = shared * rng.normal(size=64)
        returns[:trading] += np.sqrt(1 - shared**2) * rng.normal(size=(trading, 64))
        believed += not list(about_choice("Fold 0", choose(trials_of(returns))))
    assert believed <= 5


def test_more_trials_deflate_the_same_winner_and_a_strong_one_survives():
    returns = np.random.default_rng(4).normal(size=(200, 256))
    returns[0] += 0.5
    few, many = (choose(trials_of(returns[:count])) for count in (100, 200))
    assert few["chosen"] == many["chosen"] == {"number": 0}
    failed = choose([*trials_of(returns[:100]), *[Trial({}, None, "Diverged.")] * 100])
    assert few["deflated_sharpe"] > failed["deflated_sharpe"] > 0.95
    assert many["deflated_sharpe"] > 0.95


def test_one_lucky_stretch_among_trials_that_stayed_out_is_not_believed():
    returns = np.zeros((200, 256))
    returns[7, :2] = 1e-4
    choice = choose(trials_of(returns))
    assert (choice["winner"], choice["deflated_sharpe"] < 0.5) == (7, True)


def test_settings_that_change_nothing_are_said_to():
    returns = np.random.default_rng(7).normal(1, 1, 64)
    assert "all trials scored alike" in next(
        about_choice("Fold 0", choose(trials_of([returns] * 3)))
    )


def test_staying_out_beats_losing_and_is_not_called_a_finding():
    losing = np.random.default_rng(5).normal(-1, 1, 64)
    choice = choose(trials_of(np.array([losing, 0 * losing, 0 * losing])))
    assert (choice["winner"], choice["deflated_sharpe"]) == (1, None)
    assert "no trial made money" in next(about_choice("Fold 0", choice))


def test_influence_goes_to_the_setting_that_made_the_score():
    rng, trials = np.random.default_rng(6), []
    for rate in np.linspace(0.01, 0.8, 80):
        settings = {"idle": rng.random(), "rate": rate, "span": [None, "1y"][rng.integers(2)]}
        trials.append({"settings": settings, "sharpe": 10 * rate + rng.normal(0, 0.1)})
    trials.append({"settings": settings, "sharpe": None})
    first, *others = influences([{"trials": trials}] * 2)
    assert (first.setting, first.share) == ("rate", pytest.approx(15 / 16, abs=0.01))
    assert (first.best.low, first.best.high, first.worst.low) == pytest.approx((0.61, 0.8, 0.01))
    assert [each.share < 0.1 for each in others] == [True, True]
