"""Work that is repeated for as long as a process lives must leave nothing behind."""

import gc
import resource
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from foxhunt_rt import Agent
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.weights import initial_weights
from foxhunt_rt.layout import STATE_DIM, ParameterTable
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.runtime import Device
from support import processes
from support.fake_arrays import InterfaceOnly
from support.fake_driver import Log
from support.runtime_rig import Rig
from support.training import small_config, small_job, small_trainer

ROUNDS = 10
UNDONE_BY = {
    "cuMemAlloc": "cuMemFree",
    "cuStreamCreate": "cuStreamDestroy",
    "cuEventCreate": "cuEventDestroy",
    "cuModuleLoadData": "cuModuleUnload",
    "cuStreamEndCapture": "cuGraphDestroy",
    "cuGraphInstantiateWithFlags": "cuGraphExecDestroy",
}


def fold_reset(folder):
    trainer, job = small_trainer(open_device("cuda").ops), small_job()

    def step():
        trainer.reset(job)
        trainer.cycle()

    return step


def agent_load(folder):
    job, path = small_job(), folder / "agent.safetensors"
    weights = initial_weights(ParameterTable(3), job, small_config())
    seen = ("2024-01-01T00:00:00Z", "2024-01-05T00:00:00Z")
    Checkpoint(weights, job.scaler, small_config(), 300, "estimated", seen).save(path)
    return lambda: Agent.load(path, "cuda").q_values(np.zeros((1, STATE_DIM)))


def exchange(folder):
    lasting = Rig().upload([0])

    def step():
        rig = Rig()
        loans = rig.borrow(lasting), rig.borrow(InterfaceOnly(rig.upload([1]), stream=1))
        rig.stream.capture(lambda: lasting.copy_from_device(loans[1], rig.stream)).launch(
            rig.stream
        )
        lasting.__dlpack__(copy=True)

    return step


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def used_on_the_card():
    free, total = Device().memory_info()
    return total - free


def live_handles():
    calls = Counter(Log.so_far().calls)
    return sum(calls[made] - calls[undone] for made, undone in UNDONE_BY.items())


def growth(work, folder, steps, *gauges):
    """How much each gauge rose in each round of `steps`, after one round to warm up."""
    step, readings = globals()[work](folder), np.zeros((ROUNDS + 1, 1 + len(gauges)), np.int64)
    gc.disable()  # what only the collector frees could fill the card before it runs
    for row in readings:
        for _ in range(steps):
            step()
        row[1:] = [globals()[gauge]() for gauge in gauges]
        gc.collect()
        sys._clear_type_cache()  # which holds the names of attributes that were looked up
        row[0] = sys.getallocatedblocks()
    return np.diff(readings, axis=0).T


each_kind_of_work = pytest.mark.parametrize("work", ["fold_reset", "agent_load", "exchange"])


@each_kind_of_work
def test_repeated_work_leaves_no_driver_handle_or_python_object(fake_driver, tmp_path, work):
    steps = 3
    objects, handles = fake_driver.run(growth, work, tmp_path, steps, "live_handles").value
    assert not handles.any()
    assert objects.min() < steps


@pytest.mark.gpu
@each_kind_of_work
def test_a_thousand_repeats_leak_no_host_or_device_memory(tmp_path, work):
    steps = 1000 // ROUNDS
    gauges = "resident_bytes", "used_on_the_card"
    objects, host, card = processes.call(growth, work, tmp_path, steps, *gauges)
    print(f"{work}: {objects=} {host=} {card=}")
    # A leak shows in every round. Caches that fill, and other processes on the card, show in some.
    assert np.median(objects) < steps / 2
    assert np.median(host) < 1024 * steps
    assert card.min() <= 0
