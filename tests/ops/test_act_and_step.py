import numpy as np
import pytest
from scipy.stats import chisquare

from foxhunt_rt.layout import MASKED, TRADE_OUTCOME_HEAD
from support.compare import assert_equal
from support.stepping import act_at_random
from support.training import (
    DEVICES,
    LISTINGS,
    POSITIONS,
    RULES,
    by_row,
    last_trained,
    rough_forecast,
    rough_market,
    ruled,
    small_job,
)
from support.twins import Twins


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"brackets": False},
        {"reward": "per_trade"},
        {"reward": "forecast"},
        pytest.param(RULES, id="rules"),
        pytest.param(RULES | {"reward": "forecast", "daily_loss_limit": 0.2}, id="forecast-rules"),
    ],
    ids=str,
)
def test_steps_and_labels_agree_exactly_with_the_reference(make_twins, settings):
    twins = make_twins(rollout_steps=30, episode_steps=20, hurdle=1.5, **settings)
    twins.poison("rollout.rewards")
    twins.set("rollout.labels", 9)
    twins.set("rollout.actions", 9)
    twins.set("prev_aux_dir_prob", 0.9)
    for step in range(30):
        act_at_random(twins, step)
        assert_equal(*twins.get("accounts"), f"accounts after step {step}")
        assert_equal(twins.get("prev_aux_dir_prob")[0], np.float32(0.9 if step < 20 else 0.5))
    assert_equal(*twins.get("rollout.actions"))
    assert_equal(*twins.get("rollout.labels"))
    tested, oracle = twins.get("rollout.rewards")
    assert_equal(tested, oracle.astype(np.float32))


def random_walk(device, steps=19, **settings):
    """The rewards of each step, its orders, and the accounts before the first and after each."""
    twins = Twins(device, 300, 7, rollout_steps=steps, episode_steps=20, **settings)
    accounts = [twins.get("accounts")[0]]
    for step in range(steps):
        act_at_random(twins, step)
        accounts.append(twins.get("accounts")[0])
    orders = np.array(POSITIONS[7])[twins.get("rollout.actions")[0]]
    return twins.get("rollout.rewards")[0], orders, np.array(accounts)


@pytest.mark.parametrize("device", DEVICES)
def test_per_trade_pays_nothing_until_a_trade_closes_and_then_all_that_per_bar_paid(device):
    by_bar, _, accounts = random_walk(device, hurdle=0)
    by_trade, _, same_accounts = random_walk(device, hurdle=0, reward="per_trade")
    assert_equal(same_accounts, accounts)

    before, after = accounts[:-1], accounts[1:]
    open_since = np.where(accounts["position"] != 0, accounts["entry_bar"], 0)
    held_on = (open_since[1:] != 0) & (open_since[1:] == open_since[:-1])
    assert by_bar[held_on].any() and not by_trade[held_on].any()

    bars = rough_market().records
    points = (bars["close"] * bars["sigma"])[before["bar"]]
    owed = np.cumsum((by_bar - by_trade) * points, axis=0)
    unrealised = after["position"] * bars["close"][after["bar"]] - after["basis"] - after["costs"]
    np.testing.assert_allclose(owed, np.where(after["position"] != 0, unrealised, 0), atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_the_hurdle_charges_each_unit_and_no_account_sees_it(device):
    free, orders, accounts = random_walk(device, hurdle=0)
    charged, _, same_accounts = random_walk(device, hurdle=3)
    assert_equal(same_accounts, accounts)
    np.testing.assert_allclose(free - charged, 3 * np.abs(orders), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_a_forecast_pays_the_shortfall_from_the_best_position_less_the_costs_really_paid(device):
    paid, orders, accounts = random_walk(device, reward="forecast")
    by_bar, _, same_accounts = random_walk(device)
    free, _, _ = random_walk(device, cost_bps=0, cost_per_unit=0, instruments={})
    assert_equal(same_accounts, accounts)
    expected = rough_forecast().expected[accounts["bar"][:-1]]
    shortfall, costs = orders * expected - 2 * np.abs(expected), free - by_bar
    assert costs.max() > 0.1
    np.testing.assert_allclose(paid, small_job().reward_scale * (shortfall - costs), atol=2e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_a_forecast_pays_for_the_position_that_the_market_allows_and_not_for_the_order(device):
    rules = RULES | {"daily_loss_limit": None, "borrow_rate": 0, "roll_cost": False}
    paid, orders, accounts = random_walk(device, reward="forecast", **rules)
    bars, expected = ruled(rough_market()).records, rough_forecast().expected[accounts["bar"][:-1]]
    bar, held = bars[accounts["bar"][1:]], accounts["position"][:-1]
    is_plain = bar["is_shut"] & (bar["funding"] == 0) & (bar["funding_within"] == 0)
    assert (orders != held)[is_plain].any() and held[is_plain].any()
    shortfall = small_job().reward_scale * (held * expected - 2 * np.abs(expected))
    np.testing.assert_allclose(paid[is_plain], shortfall[is_plain], atol=2e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_episodes_start_all_over_the_window_and_never_leave_it_or_their_instrument(device):
    twins = Twins(device, 4000, 3, rollout_steps=18, episode_steps=5)
    visited = []
    for step in range(18):
        visited.append(twins.get("accounts")[0].copy())
        act_at_random(twins, step)
    visited, (instrument, trained) = np.array(visited), by_row()
    assert_equal(visited["instrument"], instrument[visited["bar"]])
    episodes = visited["instrument"].reshape(3, 6, -1)  # five steps and a closing state
    assert (episodes == episodes[:, :1]).all()
    long_enough = instrument != list(LISTINGS).index("brief")
    assert_equal(np.unique(visited["bar"]), np.flatnonzero(trained & long_enough))


@pytest.mark.parametrize("device", DEVICES)
def test_every_bar_from_which_an_episode_fits_is_as_likely_a_start(device):
    twins = Twins(device, 4000, 3, episode_steps=5)
    starts = [twins.get("accounts")[0]["bar"].copy()]
    for rollout in range(9):
        job = twins.get("job")[0].copy()
        job["steps"] = 6 * rollout + 5  # the closing state
        twins.set("job", job)
        act_at_random(twins, 0)
        assert_equal(*twins.get("accounts"))
        starts.append(twins.get("accounts")[0]["bar"].copy())

    instrument, trained = by_row()
    fits = trained & (np.arange(len(trained)) + 5 <= last_trained(instrument))
    counts = np.bincount(np.ravel(starts), minlength=len(fits))
    assert_equal(counts > 0, fits)
    assert chisquare(counts[fits]).pvalue > 0.001
    shares = np.bincount(instrument[fits]) / fits.sum()
    drawn = np.bincount(instrument[np.ravel(starts)]) / counts.sum()
    np.testing.assert_allclose(drawn, shares, atol=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_epsilon_is_the_share_of_random_actions(device):
    twins = Twins(device, 4000, 3)
    act_at_random(twins, 0, epsilon=0.3)
    best = twins.get("acting.q")[1].mean(axis=1).argmax(axis=1)
    assert abs(np.mean(twins.get("rollout.actions")[0][0] != best) - 0.2) < 0.02


@pytest.mark.parametrize("device", DEVICES)
def test_an_outcome_is_masked_when_flat_once_it_has_happened_and_beyond_the_window(device):
    twins = Twins(device, 4000, 3, rollout_steps=10, brackets=False)
    outcome, outcome_bar = twins.get("labels.outcome")[0], twins.get("labels.outcome_bar")[0]
    cases = np.zeros(4, int)
    for step in range(10):
        account = twins.get("accounts")[0]
        act_at_random(twins, step)
        label = twins.tested.ops.download(twins.tested.collector.exp_aux_to_label_buf)[step]
        plan = account["entry_bar"], (account["position"] > 0).astype(int)
        flat = account["position"] == 0
        over = ~flat & (outcome_bar[plan] <= account["bar"])
        beyond = ~flat & (outcome_bar[plan] > last_trained(account["instrument"]))
        known = ~(flat | over | beyond)
        assert_equal(label, np.where(known, outcome[plan], MASKED))
        cases += [flat.sum(), over.sum(), beyond.sum(), known.sum()]
    assert cases.all()
    assert set(twins.get("rollout.labels")[0][TRADE_OUTCOME_HEAD].flat) == {MASKED, 0, 1, 2}
