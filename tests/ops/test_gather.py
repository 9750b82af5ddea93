import numpy as np
import pytest

from foxhunt_rt.layout import AUX_DIR_PROB_INDEX, PADDING_START, PORTFOLIO_START
from support.compare import assert_close, assert_equal
from support.stepping import act_at_random
from support.training import DEVICES, rough_market, small_job
from support.twins import Twins


def gather(twins, operation, bridged):
    def work(t):
        c = t.collector
        probabilities = c.prev_aux_dir_prob if bridged else None
        getattr(t.ops, operation)(c.world, c.accounts, probabilities, t.replay.batch.states)

    twins.poison("batch.states")
    twins.run(work)
    return twins.get("batch.states")


def trade_a_while(twins):
    for step in range(8):
        act_at_random(twins, step)


@pytest.mark.parametrize("operation", ["experience_state_gather", "backtest_state_gather"])
def test_states_agree_with_the_reference(twins, operation):
    trade_a_while(twins)
    accounts = twins.get("accounts")[1]
    accounts["bars_left"] = np.arange(twins.rows) % 5 != 4
    twins.set("accounts", accounts)
    live = (accounts["bars_left"] > 0) | (operation == "experience_state_gather")
    probabilities = twins.set("prev_aux_dir_prob", twins.rng.random(twins.rows))

    for bridged in (True, False):
        tested, oracle = gather(twins, operation, bridged)
        assert_close(tested, oracle)
        assert_equal(tested[live, AUX_DIR_PROB_INDEX], probabilities[live] if bridged else 0.5)
        assert_equal(tested[:, AUX_DIR_PROB_INDEX + 1 :], 0)
        assert_equal(tested[~live], 0)


@pytest.mark.parametrize("device", DEVICES)
def test_market_slots_are_the_bars_scaled_features_and_every_account_slot_moves(device):
    twins = Twins(device, 257, 7)
    trade_a_while(twins)
    states, _ = gather(twins, "experience_state_gather", bridged=False)
    scaler, features = small_job().scaler, rough_market()[1].values[twins.get("accounts")[0]["bar"]]
    assert_close(states[:, :PORTFOLIO_START], ((features - scaler.mean) / scaler.scale).clip(-5, 5))

    account = states[:, PORTFOLIO_START:PADDING_START]
    assert np.abs(account).max() <= 1
    assert account.std(axis=0).min() > 0
    assert np.unique(account, axis=1).shape == account.shape
