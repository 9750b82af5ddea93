"""Faults of the machine and of kernels. Those that ruin a process get one of their own."""

import os
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foxhunt_rt.runtime import CudaError, Device, DeviceUnavailable
from support.fake_driver import Log
from support.runtime_rig import Rig, on_both_drivers

ILLEGAL_ADDRESS = 700


@pytest.fixture
def debugging(monkeypatch):
    monkeypatch.setenv("FOXHUNT_DEBUG_LAUNCHES", "1")


def failure_of(call):
    with pytest.raises(CudaError) as caught:
        call()
    return caught.value


def outgrow_the_card():
    rig = Rig()
    before, (_, total) = rig.upload([1, 2]), rig.device.memory_info()
    error = failure_of(lambda: rig.device.alloc(2 * total, np.uint8))
    after = rig.device.alloc(2, np.int64)
    rig.stream.capture(lambda: after.copy_from_device(before, rig.stream)).launch(rig.stream)
    return error, total, rig.read(after)


def test_running_out_of_memory_is_an_ordinary_error(isolated):
    error, total, afterwards = isolated(outgrow_the_card, failures=1)
    assert (error.code, afterwards) == (2, [1, 2])
    assert str(error).startswith(f"allocating {2 * total:,} bytes on GPU 0, which has ")
    assert f" of {total:,} free, failed with CUDA_ERROR_OUT_OF_MEMORY" in str(error)
    assert "restart" not in str(error)


def write_through_null(cubins, in_a_graph):
    """The second of three kernels faults. Return the first error, and another thread's later."""
    rig = Rig(cubins)
    counter = rig.upload([0], np.int32)

    def launches():
        rig.launch("add_1", counter)
        rig.launch("write_to", None)
        rig.launch("add_10", counter)

    def run():
        if in_a_graph:
            rig.stream.capture(launches).launch(rig.stream)
        else:
            launches()
        rig.stream.synchronize()

    first = failure_of(run)
    with ThreadPoolExecutor(1) as other_thread:
        later = other_thread.submit(failure_of, lambda: rig.upload([1])).result()
    counter.close()
    return first, later


def test_a_sticky_error_says_to_restart_and_how_to_find_the_kernel(isolated, cubins):
    for error in isolated(write_through_null, cubins, False, faulty_launch=2, failures=None):
        assert error.code == ILLEGAL_ADDRESS
        assert "the process must restart" in str(error)
        assert "FOXHUNT_DEBUG_LAUNCHES=1" in str(error)


def codes_that_say_to_restart(cubins):
    rig = Rig(cubins)
    rig.launch("nothing")
    restarts = []
    for code in range(1, 1000):
        os.environ["FAKE_CUDA_FAULT"] = str(code)
        error = failure_of(rig.stream.synchronize)
        if "the process must restart" in str(error):
            restarts.append(error.code)
    return restarts


def test_the_sticky_errors_are_those_after_which_cuda_needs_a_new_process(fake_driver, cubins):
    run = fake_driver.run(codes_that_say_to_restart, cubins, faulty_launch=1, failures=None)
    assert run.value == [226, 700, 702, 710, *range(714, 720), 721, 810, 911]


@pytest.mark.usefixtures("debugging")
@pytest.mark.parametrize("in_a_graph", [False, True], ids=["launched", "replayed"])
def test_debugging_names_the_kernel_at_fault_to_every_thread(isolated, cubins, in_a_graph):
    first, later = isolated(write_through_null, cubins, in_a_graph, faulty_launch=2, failures=None)
    assert str(first).startswith("running kernel write_to with LaunchConfig((1, 1, 1)")
    for error in (first, later):
        assert str(error).endswith("the process must restart. The kernel at fault is write_to")


def replay_twice(cubins):
    rig = Rig(cubins)
    values, side, event = rig.upload([1, 0, 0], np.int32), rig.device.stream(), rig.device.event()
    first = values[0]

    def work():
        values[1].copy_from_device(first, rig.stream)
        rig.stream.record(event)
        side.wait(event)
        first.fill(7, side)
        rig.launch("add_10", values[2], stream=side)
        side.record(event)
        rig.stream.wait(event)

    graph = rig.stream.capture(work)
    first.close()
    seen = [rig.read(values[:2])]
    for _ in range(2):
        graph.launch(rig.stream)
        seen.append(rig.read(values[:2]))
    return seen


@pytest.mark.usefixtures("debugging")
def test_a_graph_does_the_same_work_while_debugging(isolated, cubins):
    assert isolated(replay_twice, cubins) == [[1, 0], [7, 1], [7, 7]]


def use_after_fork(cubins):
    rig = Rig(cubins)
    counter, event = rig.upload([5], np.int32), rig.device.event()
    graph = rig.stream.capture(lambda: counter.fill(6, rig.stream))

    def in_the_child():
        for call in (
            Device,
            lambda: Device(3),
            lambda: rig.device.name,
            lambda: rig.device.multiprocessors,
            lambda: rig.device.alloc(1, np.int8),
            lambda: rig.launch("add_1", counter),
            lambda: rig.read(counter),
            lambda: graph.launch(rig.stream),
            lambda: rig.stream.capture(lambda: None),
            counter.__dlpack__,
            event.synchronize,
        ):
            with pytest.raises(DeviceUnavailable, match=r"forked.*'spawn'"):
                call()
        assert Device.count() == 0
        counter.close()

    status = exit_status_of_a_fork(in_the_child)
    graph.launch(rig.stream)
    return status, rig.read(counter)


def exit_status_of_a_fork(function):
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def test_use_after_fork_is_refused_and_leaves_the_parent_working(isolated, cubins):
    assert isolated(use_after_fork, cubins) == (0, [6])


@pytest.mark.fake
def test_a_forked_child_frees_nothing_of_its_parents():
    buffer = Rig().upload([1])
    assert exit_status_of_a_fork(buffer.close) == 0
    assert "cuMemFree" not in Log.so_far().calls


def fork_first():
    return exit_status_of_a_fork(lambda: Rig().upload([1]))


def test_a_fork_before_any_gpu_is_opened_is_harmless(isolated):
    assert isolated(fork_first) == 0


def exit_in_the_middle_of_everything(cubins):
    rig, busy, started = Rig(cubins), Rig(cubins), threading.Event()
    counter = rig.upload([0], np.int32)
    loan, capsule = rig.borrow(rig.upload([1])), counter.__dlpack__()
    graph = rig.stream.capture(lambda: rig.launch("set_late", counter, 1, 200))
    graph.launch(rig.stream)

    def churn():
        while True:
            busy.stream.capture(lambda: busy.launch("nothing")).launch(busy.stream)
            started.set()

    threading.Thread(target=churn, daemon=True).start()
    os.kept_until_exit = rig, loan, capsule, graph
    return started.wait(30)


def test_the_interpreter_exits_cleanly_with_work_queued_and_a_thread_at_work(isolated, cubins):
    assert isolated(exit_in_the_middle_of_everything, cubins, failures=None)


@on_both_drivers
def test_closing_twice_leaves_the_next_owner_of_the_address_alone():
    rig = Rig()
    first = rig.upload([1])
    first.close()
    second = rig.upload([2])
    first.close()
    del first
    assert rig.read(second) == [2]
