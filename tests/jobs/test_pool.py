import gc
import signal
import threading
import weakref
from collections import Counter
from contextlib import closing, suppress
from functools import partial

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import Config
from foxhunt_rt.agent import market as market_module
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.evaluation.folds import walk_forward
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.jobs import pool, worker
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.pool import run_pool
from foxhunt_rt.jobs.task import Task, work_of
from foxhunt_rt.market.load_universe import load_universe
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.runtime import Device
from foxhunt_rt.workflows.train import run_training
from support.fake_driver import Log
from support.lone import market_of
from support.runs import DEVICES, TINY, TINY_OPTIONS, market
from support.training import diverging_if

PATIENCE = 60  # seconds after which a test that would hang fails
POOL_THREADS = ("foxhunt_rt-worker", "foxhunt_rt-finisher")
SHORT = TINY | {"folds": 6}  # tests of 50 bars


def tasks_of(count, **settings):
    config = Config(**SHORT | settings)
    folds = walk_forward(market().time, config)
    return [Task(config, seed, folds[seed % 2]) for seed in range(count)]


def start(device, tasks, size, observer=None, finish=lambda _, done: done):
    ops = open_device(device).ops
    shared = DeviceMarket(ops, market_of(market()))
    return run_pool(ops, shared, tasks, size, observer or Observer(), finish)


def bits(result):
    test = result.test
    columns = [t[name].tobytes() for t in (test.decisions, test.trades) for name in t.dtype.names]
    return result.summary, result.checkpoint.weights.tobytes(), columns


def before_each_job(monkeypatch, act):
    run = worker.Worker.run

    def run_after(self, task, *rest):
        act(task.seed)
        return run(self, task, *rest)

    monkeypatch.setattr(worker.Worker, "run", run_after)


def workers_alive():
    return [thread for thread in threading.enumerate() if thread.name.startswith(POOL_THREADS)]


class Diary(Observer):
    def __init__(self):
        self.epochs, self.done, self.threads = [], Counter(), set()

    def advanced(self, stage, amount):
        self.done[stage] += amount
        self.threads.add(threading.current_thread())

    def epoch_ended(self, fold, epoch):
        self.epochs.append((fold, epoch["epoch"]))
        self.threads.add(threading.current_thread())


def check_against_lone_runs(device, tasks, sizes):
    alone = [bits(result) for task in tasks for result in start(device, [task], 1)]
    assert len({weights for _, weights, _ in alone}) == len(tasks)
    for size in sizes:
        together = map(bits, start(device, tasks, size))
        assert [a == b for a, b in zip(alone, together, strict=True)] == [True] * len(tasks), size


@pytest.mark.parametrize("device", DEVICES)
def test_a_job_gives_the_same_bits_alone_as_in_a_pool_of_any_size(device):
    check_against_lone_runs(device, tasks_of(3) + tasks_of(1, horizon=5, envs=5), [1, 2, 4])


@pytest.mark.gpu
def test_the_larger_tiles_of_a_shared_card_change_no_bit():
    check_against_lone_runs("cuda", tasks_of(18, envs=1024, batch_size=1024), [3, 16, 18])


def test_jobs_that_end_out_of_order_are_reported_in_order_on_the_calling_thread(monkeypatch):
    third_began, diary, tasks = threading.Event(), Diary(), tasks_of(3)

    def hold_the_first_until_the_second_has_ended(seed):
        if seed == 2:
            third_began.set()
        assert seed != 0 or third_began.wait(PATIENCE)

    before_each_job(monkeypatch, hold_the_first_until_the_second_has_ended)
    seen = [(r.checkpoint.config.seed, len(diary.epochs)) for r in start("cpu", tasks, 2, diary)]

    assert seen == [(0, 2), (1, 4), (2, 6)]
    assert diary.epochs == [(0, 1), (0, 2), (1, 1), (1, 2), (0, 1), (0, 2)]
    assert diary.done == work_of(tasks, Universe.of(market()))
    assert diary.threads == {threading.current_thread()}


def test_workers_go_on_to_the_next_jobs_while_their_last_are_finished(monkeypatch):
    third_began = threading.Event()
    before_each_job(monkeypatch, lambda seed: seed == 2 and third_began.set())
    waited = start("cpu", tasks_of(3), 2, finish=lambda *_: third_began.wait(PATIENCE))
    assert list(waited) == [True] * 3


def test_only_so_many_jobs_train_at_once(monkeypatch):
    training, counts, cycle = set(), [], Trainer.cycle

    def counted(trainer):
        training.add(trainer)
        cycle(trainer)
        counts.append(len(training))
        training.remove(trainer)

    monkeypatch.setattr(pool, "_TRAINING_AT_ONCE", 2)
    monkeypatch.setattr(Trainer, "cycle", counted)
    assert [result.summary["updates"] for result in start("cpu", tasks_of(6), 6)] == [4] * 6
    assert max(counts) <= 2


def test_jobs_that_trade_alike_share_a_simulation_for_as_long_as_one_uses_it():
    shared = DeviceMarket(open_device("cpu").ops, market_of(market()))

    def simulation(steps=range(500), **settings):
        return Simulation.shared(shared, steps, Config(**TINY | settings))

    first = simulation()
    assert simulation(learning_rate=0.1, bridge="off") is first
    assert first not in (simulation(range(400)), simulation(cost_bps=5), simulation(horizon=5))
    first = weakref.ref(first)
    assert first() is None


@pytest.mark.parametrize("size", [1, 2])
def test_a_failed_job_loses_no_other(monkeypatch, size):
    tasks = tasks_of(3)
    expected = list(map(bits, start("cpu", tasks[1:], 1)))
    monkeypatch.setattr(Trainer, "cycles", diverging_if(lambda t: not t._assigned.seed))
    failure, *others = start("cpu", tasks, size)
    assert isinstance(failure, FloatingPointError)
    assert "worker.py" in failure.__notes__[0]
    assert list(map(bits, others)) == expected


@pytest.mark.parametrize("size", [1, 2])
def test_ctrl_c_stops_the_jobs_under_way_and_starts_no_more(monkeypatch, size):
    class Impatient(Observer):
        def advanced(self, stage, amount):
            signal.raise_signal(signal.SIGINT)

    started = []
    before_each_job(monkeypatch, started.append)
    with pytest.raises(KeyboardInterrupt):
        list(start("cpu", tasks_of(5, cycles_per_epoch=100_000), size, Impatient()))
    assert set(started) <= set(range(size))
    assert workers_alive() == []


@pytest.mark.parametrize("device", DEVICES)
def test_one_worker_serves_other_rates_and_costs_and_gives_a_new_workers_bits(device, monkeypatch):
    rates = {"learning_rate": 0.001, "gamma": 0.5, "n_step": 2, "tau": 0.5, "epsilon": 0.5}
    rates |= {"huber_delta": 0.1, "grad_clip": 0.01, "average_rate": 0.5, "aux_weight": 0}
    others = {"cost_bps": 9, "positions": (-2, 0, 1), "brackets": False, "eval_aux": "neutral"}
    others |= {"bridge": "off"}
    changes = ({}, *({key: value} for key, value in (rates | others).items()))
    tasks = [task for change in changes for task in tasks_of(1, **change)]
    alone = [bits(*start(device, [task], 1)) for task in tasks]
    assert all(each != alone[0] for each in alone[1:])

    made, new = [], worker.Worker.__init__
    monkeypatch.setattr(worker.Worker, "__init__", lambda *given: made.append(new(*given)))
    assert list(map(bits, start(device, tasks, 1))) == alone and len(made) == 1


def test_closing_the_pool_stops_the_jobs_under_way():
    with closing(start("cpu", tasks_of(1) + tasks_of(1, cycles_per_epoch=100_000), 2)) as results:
        assert next(results).summary["updates"] == 4
        assert workers_alive()
    assert workers_alive() == []


@pytest.mark.parametrize(
    ("groups", "shifts"), [([9], [9]), ([2, 2, 1], [4, 1]), ([1, 9, 1, 2], [1, 9, 3]), ([], [])]
)
def test_a_shift_has_one_shape_or_a_worker_for_each_job(groups, shifts):
    tasks = [task for k, count in enumerate(groups) for task in tasks_of(count, envs=k + 1)]
    assert [len(shift) for shift in pool._shifts(tasks, 4)] == shifts


def test_configs_that_plan_alike_share_one_outcome_table(monkeypatch):
    horizons, compute = [], market_module.trade_outcomes

    def counted(*args, **plan):
        horizons.append(plan["horizon"])
        return compute(*args, **plan)

    monkeypatch.setattr(market_module, "trade_outcomes", counted)
    list(start("cpu", tasks_of(2) + tasks_of(1, bridge="off") + tasks_of(1, horizon=5), 4))
    assert horizons == [10, 5]


def test_train_prints_and_writes_the_same_with_any_number_of_workers(tmp_path, monkeypatch):
    market().to_frame().to_parquet(data := tmp_path / "bars.parquet")

    def train(size):
        monkeypatch.setattr(ReferenceOps, "useful_queues", size)
        out = tmp_path / "run"
        done = foxhunt("train", data, "--out", out, "--device=cpu", *TINY_OPTIONS, "--folds=3")
        kept = out.rename(tmp_path / str(size))
        return done.stdout, {
            file.relative_to(kept): file.read_bytes() for file in kept.rglob("*.*")
        }

    alone = train(1)
    assert len(alone[1]) == 19
    assert train(3) == alone


def test_folds_that_ran_beside_the_one_that_stops_a_run_leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(ReferenceOps, "useful_queues", 3)
    diary, config = Diary(), Config(**SHORT)
    read = partial(load_universe, market())
    summary = run_training(read, tmp_path, config, "cpu", diary, stop_after=lambda fold: True)
    assert [fold["fold"] for fold in summary["folds"]] == [0]
    assert diary.epochs == [(0, 1), (0, 2)]
    assert [path.name for path in tmp_path.glob("fold-*")] == ["fold-0"]
    assert workers_alive() == []


@pytest.mark.fake
def test_workers_share_the_card_capture_once_and_free_nothing_until_the_last_job_ends():
    tasks = tasks_of(12, envs=1024)
    with closing(start("cuda", tasks, 3)) as results:
        assert [next(results).checkpoint.config.seed for _ in tasks] == list(range(12))
        log = Log.so_far()
    assert log.calls.count("cuStreamBeginCapture") == 3
    assert "cuMemFree" not in log.calls
    assert "collect_32" in log.kernels  # 1,024 rows on 44 multiprocessors; alone, collect_16


@pytest.mark.fake
@pytest.mark.parametrize("folds", [1, 3])
@pytest.mark.parametrize("fails", [False, True])
def test_a_run_gives_its_memory_back_without_a_garbage_collection(tmp_path, folds, fails):
    if fails:
        Trainer.cycles = diverging_if(lambda _: True)
    gc.disable()
    before = Device().memory_info()
    with suppress(FloatingPointError):
        foxhunt_rt.train(market(), tmp_path, device="cuda", **TINY | {"folds": folds})
    assert (tmp_path / "summary.json").exists() != fails
    assert "cuMemAlloc" in Log.so_far().calls
    assert Device().memory_info() == before
