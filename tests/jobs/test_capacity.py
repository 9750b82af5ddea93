import gc
import re
import weakref

import numpy as np
import pytest

import foxhunt_rt
from foxhunt_rt import Config, InputError
from foxhunt_rt.agent import market as market_module
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.market import Market
from foxhunt_rt.evaluation.folds import folds_of
from foxhunt_rt.jobs import capacity
from foxhunt_rt.jobs.capacity import OVERHEAD_BYTES, bytes_kept, memory_needed, pool_size
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.jobs.worker import Worker
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.workflows import backtest as backtesting
from support.fake_driver import Log
from support.runs import DEVICES, FORECASTING, TINY, TINY_OPTIONS, market
from support.training import small_job

MIB = 1 << 20


def lone():
    return Universe.of(market())


def with_free(count, queues=16):
    ops = ReferenceOps()
    ops.free_bytes, ops.useful_queues = lambda: count, queues
    return ops


@pytest.mark.fake
def test_the_dry_run_allocates_nothing_and_counts_every_byte_that_the_real_one_takes():
    class WithAnotherBuffer(CudaOps):
        def tape(self, memory, table, rows):
            memory.filled("another", (rows, 1000), np.float32)
            return super().tape(memory, table, rows)

    ops, universe = WithAnotherBuffer(open_device("cuda").ops.device), lone()
    configs = [Config(**TINY), Config(**TINY | {"horizon": 5, "envs": 100})]
    need = memory_needed(ops, universe, configs)
    assert "cuMemAlloc" not in Log.so_far().calls

    free = ops.free_bytes()
    shared = DeviceMarket(ops, Market(universe))
    for config in configs:
        shared.outcomes(config)
    assert free - ops.free_bytes() == need.shared
    _kept = Worker(ops, shared, configs[1])
    assert free - ops.free_bytes() == need.alone - OVERHEAD_BYTES


@pytest.mark.gpu
def test_the_overhead_covers_what_a_card_takes_beside_the_buffers():
    ops, universe, config = open_device("cuda").ops, lone(), Config(reward="per_bar")
    shared = DeviceMarket(ops, Market(universe))
    workers = [Worker(ops.share(4), shared, config)]  # the first launches load the kernels
    workers[0]._trainer.reset(job := small_job(window=range(300, 1000)))
    workers[0]._trainer.cycle()
    gc.collect()
    free = ops.free_bytes()
    for _ in range(3):
        workers.append(Worker(ops.share(4), shared, config))
        workers[-1]._trainer.reset(job)
        workers[-1]._trainer.cycle()
    need = memory_needed(ops, universe, [config]).worker
    assert need / 2 < (free - ops.free_bytes()) / 3 <= need


def test_the_dry_run_computes_no_outcome_table(monkeypatch):
    monkeypatch.delattr(market_module, "trade_outcomes")
    assert memory_needed(ReferenceOps(), lone(), [Config()]).shared == 1000 * (80 + 416 + 10)


@pytest.mark.parametrize(("workers", "size"), [(1, 1), (3.99, 3), (4, 4), (100, 16)])
def test_the_pool_is_as_large_as_fits_and_can_help(workers, size):
    universe, configs = lone(), [Config(envs=10), Config()]
    need = memory_needed(ReferenceOps(), universe, configs)
    assert need.largest == Config()
    assert pool_size(with_free(need.shared + int(workers * need.worker)), universe, configs) == size


def test_each_remedy_is_the_largest_value_that_fits():
    ops, universe = with_free(1024 * MIB), lone()
    with pytest.raises(InputError, match=r"needs 3\.\d\d GiB .* and 1\.00 GiB is free") as refusal:
        pool_size(ops, universe, [Config(replay_rollouts=100)])
    remedies = dict(re.findall(r"(\w+) to (\d+)", str(refusal.value)))
    assert list(remedies) == ["replay_rollouts", "envs", "rollout_steps"]
    for key, value in remedies.items():
        assert pool_size(ops, universe, [Config(**{"replay_rollouts": 100, key: value})]) == 1
        with pytest.raises(InputError):
            pool_size(ops, universe, [Config(**{"replay_rollouts": 100, key: int(value) + 1})])


@pytest.mark.parametrize(("free", "remedy"), [(160, "Lower several of"), (10, "give fewer bars")])
def test_the_refusal_says_when_no_one_setting_is_enough(free, remedy):
    with pytest.raises(InputError, match=remedy):
        pool_size(with_free(free * MIB), lone(), [Config(batch_size=2**17, envs=2**14)])


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_that_fits_no_machine_is_refused_and_leaves_no_folder(tmp_path, device):
    settings = TINY | {"envs": 2**20, "replay_rollouts": 100_000}
    with pytest.raises(InputError, match=f"GiB of memory on {device}.* is free. Lower"):
        foxhunt_rt.train(market(), tmp_path / "run", device=device, **settings)
    assert not list(tmp_path.iterdir())


def test_the_command_exits_2_before_it_allocates_on_too_small_a_card(fake_driver, tmp_path):
    market().to_frame().to_parquet(data := tmp_path / "bars.parquet")
    options = ["--out", tmp_path / "run", *TINY_OPTIONS, "--set=replay_rollouts=20000"]
    run = fake_driver.python("-m", "foxhunt_rt", "train", data, *options, memory=256 * MIB)
    assert run.returncode == 2
    assert "on cuda:0, and 256 MiB is free. Lower replay_rollouts to" in run.stderr
    assert "cuMemAlloc" not in run.log.calls


def test_a_backtest_that_does_not_fit_is_refused_before_its_features_are_made(
    run, tmp_path, monkeypatch
):
    def backtest():
        foxhunt_rt.backtest(run.agent, run.bars, tmp_path / "out", device="cpu")

    monkeypatch.delattr("foxhunt_rt.agent.market.FeatureStream")
    monkeypatch.setattr(capacity, "free_host_bytes", lambda: 500 * len(run.bars))
    with pytest.raises(InputError, match=r"of the host's memory.* earlier --end"):
        backtest()
    monkeypatch.setattr(ReferenceOps, "free_bytes", lambda self: OVERHEAD_BYTES + MIB)
    with pytest.raises(InputError, match=r"needs \d+ MiB .* for 1,000 bars, and 65 MiB is free"):
        backtest()
    assert not list(tmp_path.iterdir())


def test_the_hosts_memory_limits_the_pool_too(monkeypatch):
    def size_with(bytes_a_bar):
        monkeypatch.setattr(capacity, "free_host_bytes", lambda: bytes_a_bar * len(market()))
        return pool_size(with_free(1 << 40), lone(), [Config(**TINY)])

    assert size_with(980) == 3
    with pytest.raises(InputError, match="of the host's memory"):
        size_with(500)


def test_each_forecast_and_each_tested_bar_is_counted_once():
    def kept(*changes):
        configs = [Config(**FORECASTING | each) for each in changes]
        tasks = [Task.of(each, 0, fold) for each in configs for fold in folds_of(lone(), each)]
        return bytes_kept(lone(), tasks)

    tests, forecast = 300 * 200, 1000 * 8
    assert kept({"reward": "per_bar"}) == tests
    assert kept({"folds": 5}, {"folds": 5, "cost_bps": 2}) == tests + 5 * forecast
    assert kept({}, {"horizon": 5}) == tests + 2 * forecast


@pytest.mark.parametrize("command", ["train", "study", "backtest"])
def test_on_the_cpu_the_buffers_and_the_hosts_arrays_must_fit_together(
    run, tmp_path, monkeypatch, command
):
    def asked():
        given = [run.agent] if command == "backtest" else []
        settings = {} if given else FORECASTING | {"reward": "forecast"}
        with pytest.raises(InputError, match="of memory on cpu") as refusal:
            getattr(foxhunt_rt, command)(*given, market(), tmp_path, device="cpu", **settings)
        return int(re.search(r"needs (\d+)", str(refusal.value))[1])

    monkeypatch.setattr(ReferenceOps, "free_bytes", lambda self: 0)
    monkeypatch.setattr(capacity, "_size", str)
    whole = asked()
    for name in ("_OF_A_WORKER", "_OF_A_FORECAST", "_OF_A_TEST"):
        monkeypatch.setattr(capacity, name, 0)
    tested, forecasts = (1000, 0) if command == "backtest" else (300, 1)
    assert whole - asked() == 1000 * (150 + 8 * forecasts) + 200 * tested


def test_the_cpu_holds_the_markets_bars_once():
    shared = DeviceMarket(ReferenceOps(), Market(lone()))
    assert np.shares_memory(shared._records, shared.host.records)


def test_a_backtest_frees_its_market_before_the_report(run, tmp_path, monkeypatch):
    markets, alive = weakref.WeakSet(), []

    def made(*arguments):
        markets.add(new := Market(*arguments))
        return new

    monkeypatch.setattr(backtesting, "Market", made)
    monkeypatch.setattr(backtesting, "write_report", lambda _: alive.append(len(markets)))
    foxhunt_rt.backtest(run.agent, run.bars, tmp_path, device="cpu")
    assert alive == [0]
