"""Drive every kernel from the agent's own code: on the fake driver, and under the sanitizer."""

import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.runtime import Device
from support.fake_driver import Log
from support.training import RULES, market_for, rough_market, small_job, small_trainer
from support.twins import keep_to_portable_kernels

# 37 rows fill no tile. With so many processors they take blocks of 16, of 32, and of 64 or Hopper's
# 128. A batch of 1040 has two splits, each long enough to go round its ring of shared memory.
CASES = [
    {"processors": 9, "cycles": 3},  # past an episode's end, and round the replay ring
    {"processors": 2, "actions": 2, "bridge": "off", "portable": True},
    {"processors": 1, "actions": 7, "batch_size": 1040, "portable": True},
    {"processors": 1, "batch_size": 1040, "bridge": "leak", "reward": "per_trade"},
    {"processors": 2, "bridge": "held_out", "reward": "forecast", **RULES},
    {"processors": 9, "bridge": "leak"},
    {"processors": 6, "batch_size": 100, "sharers": 2},  # the taped pass has blocks of 64
    {"processors": 1, "envs": 150, "reward": "forecast", **RULES},
    {"processors": 1, "bars": 800},  # lanes for two of Hopper's blocks
]


class RecordingOps(CudaOps):
    def __init__(self, processors):
        super().__init__(Device())
        self.processors = processors
        self.launched = set()

    def launch(self, kernel, *arguments, **options):
        self.launched.add(kernel)
        super().launch(kernel, *arguments, **options)


def train_and_backtest(processors, cycles=1, portable=False, sharers=1, bars=40, **settings):
    ops = RecordingOps(processors)
    ops.sharers = sharers
    if portable:
        keep_to_portable_kernels(ops)
    small = {"envs": 37, "batch_size": 37, "rollout_steps": 5, "episode_steps": 6}
    trainer = small_trainer(ops, updates_per_cycle=1, **small | settings)
    for _ in range(cycles):
        trainer.cycle()
    evaluator = Evaluator(ops, DeviceMarket(ops, market_for(settings)), trainer.config)
    ends = [rough_market().universe.window(steps) for steps in (range(bars), range(2391, 2400))]
    runs = evaluator.in_lanes(
        trainer.average_weights(), small_job().scaler, ends, small_job().forecast
    )
    return ops, trainer, runs


def launch_everything():
    results = [train_and_backtest(**case) for case in CASES]
    assert set().union(*(ops.launched for ops, _, _ in results)) == set(results[0][0].kernels)
    return results


@pytest.mark.gpu
@pytest.mark.sanitize
def test_training_and_backtests_run_every_kernel_in_the_manifest():
    for _, trainer, runs in launch_everything():
        assert all(0 < loss < np.inf for loss in trainer.losses().values())
        assert all(run.decisions["q"][:, 0].all() for run in runs)


@pytest.mark.fake
def test_every_launch_site_matches_its_kernels_signature():
    ops, _, _ = launch_everything()[0]
    assert set(Log.so_far().kernels) == set(ops.kernels)


@pytest.mark.fake
def test_a_rollout_is_one_kernel():
    trainer = small_trainer(CudaOps(Device()))
    before = len(Log.so_far().kernels)
    trainer.cycle()
    assert Log.so_far().kernels[before:][:4] == ["draw_noise", "pack", "collect_16", "store"]


@pytest.mark.fake
def test_a_cycle_is_one_graph_launch_in_the_order_of_the_design():
    trainer = small_trainer(CudaOps(Device()), bridge="leak")
    calls, before = len(Log.so_far().calls), len(Log.so_far().kernels)
    trainer.cycle()
    log = Log.so_far()
    assert log.calls[calls:] == ["cuGraphLaunch"]
    step = [
        "experience_state_gather",
        "forward_16",
        "look_up",
        "aux_softmax_to_per_env_kernel",
        "act_and_step",
    ]
    assert log.kernels[before:][:45] == [
        "draw_noise",
        "pack",
        *step * 8,
        "store_states",
        "store",
        "count_steps",
    ]


@pytest.mark.fake
def test_a_crowd_of_workers_sleep_while_they_wait_and_their_graphs_do_not_fork():
    trainer = small_trainer(CudaOps(Device()).share(CudaOps.useful_queues))
    trainer.cycle()
    trainer.ops.synchronize()
    log = Log.so_far()
    assert log.calls[-1] == "cuEventSynchronize" and set(log.events) == {"sleeping"}
    assert log.waits == []


@pytest.mark.fake(capability=120)
def test_another_card_gets_no_hopper_kernel_and_trains_without():
    ops, _, _ = launch_everything()[0]
    assert not [name for name in ops.kernels if "hopper" in name]


@pytest.mark.fake(capability=89)
def test_every_launch_fits_the_99_kib_of_an_l40s():
    launch_everything()
    assert 48 * 1024 < max(launch.shared_bytes for launch in Log.so_far().launches) <= 99 * 1024
