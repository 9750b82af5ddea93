"""The kernels that take many steps give the bits of the single operations in turn."""

import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.ops import stepwise
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.ops.devices import open_device
from support.training import RULES, contents, market_for, small_job, small_trainer
from support.twins import keep_to_portable_kernels

pytestmark = pytest.mark.gpu

SETTINGS = {
    "bridged": {},
    "unbridged": {"bridge": "off", "actions": 2},
    "rules": {"reward": "forecast", "actions": 7, **RULES},
}


def after_work(rows, processors, portable, settings):
    ops = open_device("cuda").ops
    ops.processors = processors
    if portable:
        keep_to_portable_kernels(ops)
    trainer, job = small_trainer(ops, envs=rows, **settings), small_job()
    for _ in range(3):  # past an episode's end
        trainer.collect()

    market = market_for(settings)
    evaluator = Evaluator(ops, DeviceMarket(ops, market), trainer.config)
    window = market.universe.window(range(min(6 * rows + 1, 2400)))
    evaluator.in_lanes(trainer.average_weights(), job.scaler, [window], job.forecast)
    assert np.any(ops.download(trainer.replay.ring.rewards))
    ops.fill(trainer.collector.rollout.states, 0)  # one kernel takes them straight to the ring
    return contents(ops, trainer.memory), contents(ops, evaluator.memory)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(
    ("rows", "processors", "portable"),
    [(1, 132, False), (257, 132, False), (257, 9, False), (257, 2, False), (1000, 2, True)],
)
def test_rollouts_and_backtests_are_the_same(rows, processors, portable, name, monkeypatch):
    fused = after_work(rows, processors, portable, SETTINGS[name])
    monkeypatch.setattr(CudaOps, "collect", stepwise.collect)
    monkeypatch.setattr(CudaOps, "backtest", stepwise.backtest)
    for ours, theirs in zip(
        fused, after_work(rows, processors, portable, SETTINGS[name]), strict=True
    ):
        assert [buffer for buffer in ours if ours[buffer] != theirs[buffer]] == []
