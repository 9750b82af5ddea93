"""The whole pipeline finds a signal that is there, and none that is not."""

import pytest
from safetensors.numpy import load_file

import foxhunt_rt
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.features import feature_names
from foxhunt_rt.market.synthetic import planted_market
from support.runs import DEVICES

SETTINGS = {
    "folds": 1,
    "epochs": 1,
    "envs": 256,
    "rollout_steps": 32,
    "batch_size": 256,
    "updates_per_cycle": 16,
    "cycles_per_epoch": 8,
    "average_rate": 0.3,
}
UNGUARDED = SETTINGS | {"select_features": False, "hurdle": 0}


@pytest.mark.parametrize("device", DEVICES)
def test_a_strong_drift_earns_money_out_of_sample(device, tmp_path):
    bars = planted_market("drift", 20_000, 1, ic=0.3).bars
    test = foxhunt_rt.train(bars, tmp_path, device=device, **UNGUARDED)["test"]

    # Over these 6,000 bars, luck moves the mean reward by about 0.013.
    assert test["mean_reward"] > 0.05
    assert test["aux_dir_acc"] > 0.6
    assert test["net_return"] > max(test["buy_and_hold"]["net_return"], 0)


@pytest.mark.parametrize("device", DEVICES)
def test_on_noise_the_direction_is_called_no_better_than_chance_out_of_sample(device, tmp_path):
    bars = planted_market("noise", 12_000, 1).bars
    (fold,) = foxhunt_rt.train(bars, tmp_path, device=device, horizon=4, **UNGUARDED)["folds"]

    # 900 independent labels give a standard error of at most 1.7 points.
    assert fold["test"]["aux_dir_acc"] == pytest.approx(0.5, abs=0.04)


def test_a_selecting_agent_leans_on_the_order_flow_that_shows_the_drift(tmp_path):
    bars = planted_market("drift", 20_000, 1, ic=0.3).bars
    summary = foxhunt_rt.train(bars, tmp_path, device="cpu", reward="per_bar", **SETTINGS)
    gate = load_file(tmp_path / "fold-0" / "agent.safetensors")["encoder.gate"][:FEATURE_DIM]

    names = feature_names(has_book=False)
    favoured = [name for name, width in zip(names, gate, strict=True) if width > 1]
    assert any(name.startswith("flow_") for name in favoured)
    assert len(favoured) < 10
    assert favoured == summary["folds"][0]["selected_features"]
    assert summary["test"]["mean_reward"] > 0.05
