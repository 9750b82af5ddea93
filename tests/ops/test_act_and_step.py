import numpy as np
import pytest

from foxhunt_rt.layout import MASKED, TRADE_OUTCOME_HEAD
from support.compare import assert_equal
from support.stepping import act_at_random
from support.training import DEVICES, WINDOW
from support.twins import Twins


@pytest.mark.parametrize("brackets", [True, False])
def test_steps_and_labels_agree_exactly_with_the_reference(make_twins, brackets):
    twins = make_twins(rollout_steps=30, episode_steps=20, brackets=brackets)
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


@pytest.mark.parametrize("device", DEVICES)
def test_episodes_start_all_over_the_window_and_never_leave_it(device):
    twins = Twins(device, 4000, 3, rollout_steps=12, episode_steps=5)
    visited = []
    for step in range(12):
        visited.append(twins.get("accounts")[0]["bar"])
        act_at_random(twins, step)
    assert np.unique(visited).tolist() == list(WINDOW)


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
        beyond = ~flat & (outcome_bar[plan] >= WINDOW.stop)
        known = ~(flat | over | beyond)
        assert_equal(label, np.where(known, outcome[plan], MASKED))
        cases += [flat.sum(), over.sum(), beyond.sum(), known.sum()]
    assert cases.all()
    assert set(twins.get("rollout.labels")[0][TRADE_OUTCOME_HEAD].flat) == {MASKED, 0, 1, 2}
