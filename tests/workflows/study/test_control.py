"""The positive control: it is found, it is marked everywhere, and only a study may run it."""

import json
from dataclasses import replace

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import Config, InputError
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.market.synthetic import planted_market
from report.pages import Page
from support.runs import DEVICES, TINY, TINY_OPTIONS, market, read_tables

ARMS = ["--arm=baseline:bridge=off", "--arm=control:bridge=leak"]


@pytest.mark.parametrize("device", DEVICES)
def test_the_policy_learns_to_follow_slot_121_when_that_holds_the_future(device, tmp_path):
    work = {"envs": 64, "batch_size": 128, "updates_per_cycle": 25, "cycles_per_epoch": 14}
    near = {"horizon": 4, "gamma": 0.5, "brackets": False}
    settings = TINY | work | near | {"epochs": 1, "learning_rate": 3e-4, "select_features": True}
    arms = {"baseline": {"bridge": "off", "cycles_per_epoch": 1}, "control": {"bridge": "leak"}}
    bars = planted_market("noise", 6000, 1).bars
    foxhunt_rt.study(bars, tmp_path, arms=arms, seeds=1, device=device, **settings)

    job = json.loads((tmp_path / "arm-1/seed-0/fold-0/job.json").read_text())
    assert job["summary"]["test"]["mean_reward"] > 0.1  # luck moves it by 0.024


def test_every_output_marks_the_leak_and_no_other_arm(tmp_path):
    data, out = tmp_path / "bars.csv", tmp_path / "study"
    market().to_frame().to_csv(data, index=False)
    ran = foxhunt("study", data, "--out", out, "--seeds=1", "--device=cpu", *ARMS, *TINY_OPTIONS)
    assert "control (LEAK)" in ran.stdout and "LEAK, a control" in ran.stdout

    study = json.loads((out / "study.json").read_text())
    assert [arm["leak"] for arm in study["arms"]] == [False, True]
    assert all(comparison["leak"] for comparison in study["comparisons"])
    page = Page.of(out)
    assert page.headline.startswith("LEAK")
    assert any(warning.startswith("LEAK: arm 'control'") for warning in page.warnings)
    assert "control (LEAK)" in page.text and "baseline (LEAK)" not in page.text
    for index, leaks in enumerate((False, True)):
        folder = out / f"arm-{index}" / "seed-0" / "fold-0"
        assert json.loads((folder / "job.json").read_text())["summary"]["leak"] is leaks
        tables = read_tables(folder, study | study["arms"][index])
        frames = tables.bars, tables.trades, tables.hindsight
        assert ["leak" in frame for frame in frames] == [leaks] * 3
    assert not list(out.rglob("*.safetensors"))


def test_an_honest_arm_is_not_marked_for_a_reference_that_leaks(tmp_path):
    arms = {"control": {"bridge": "leak"}, "honest": {"bridge": "off"}}
    foxhunt_rt.study(market(), tmp_path, arms=arms, seeds=1, device="cpu", **TINY)
    text = Page.of(tmp_path).text
    assert "control (LEAK)" in text and "honest (LEAK)" not in text


def test_outside_a_study_such_an_agent_is_neither_trained_nor_loaded(tmp_path):
    with pytest.raises(InputError, match="only a study"):
        foxhunt_rt.train(market(), tmp_path / "run", device="cpu", bridge="leak", **TINY)
    assert not (tmp_path / "run").exists()

    foxhunt_rt.train(market(), tmp_path, device="cpu", **TINY)
    honest, leaky = tmp_path / "fold-0" / "agent.safetensors", tmp_path / "leaky.safetensors"
    replace(Checkpoint.load(honest), config=Config(**TINY, bridge="leak")).save(leaky)
    with pytest.raises(InputError, match="only a study"):
        foxhunt_rt.Agent.load(leaky, "cpu")
    with pytest.raises(InputError, match="cannot change"):
        foxhunt_rt.backtest(honest, market(), device="cpu", bridge="leak")
