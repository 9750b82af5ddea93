"""A user's program, as written against release 0.1.0: every public name, argument, flag and key.

It must run unchanged on every later release, so it is never edited to pass. It writes in the
working directory. Given `launches FOLDER`, it runs only the part that needs a GPU.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import foxhunt_rt
from foxhunt_rt import Agent, Config, InputError, PaperTrader, runtime

BARS = Path(__file__).parent / "1" / "bars.parquet"
SETTINGS = {"seed": 1, "folds": 1, "epochs": 1, "positions": (-1, 0, 1), "cost_bps": 1}
SETTINGS |= {"cost_per_unit": 0, "point_value": 50, "brackets": True, "horizon": 10}
SETTINGS |= {"target_multiple": 1, "stop_multiple": 1, "time_limit": None, "order_flow": "data"}
SETTINGS |= {"select_features": False, "bridge": "on", "eval_aux": "live", "aux_weight": 1}
SETTINGS |= {"envs": 8, "rollout_steps": 8, "updates_per_cycle": 2, "cycles_per_epoch": 1}
SETTINGS |= {"batch_size": 16, "episode_steps": 32, "replay_rollouts": 4, "reward": "per_bar"}
SETTINGS |= {"hurdle": 0, "learning_rate": 0.003, "gamma": 0.97, "n_step": 3, "tau": 0.02}
SETTINGS |= {"huber_delta": 5, "grad_clip": 10, "epsilon": 0.1, "noise_sigma": 0.5}
SETTINGS |= {"average_rate": 1}
READING = {"symbol": "AAA", "timezone": "UTC", "stamped": "start", "bar": "5m"}
READING |= {"date_format": "%Y-%m-%d %H:%M:%S", "columns": "time=When"}

HEADER = "format_version version device config data warnings"
RETURNS = "net_return pnl cash_pnl sharpe max_drawdown"
SCORES = "net_return sharpe trades win_rate gross_win_rate aux_dir_acc"
FIGURES = f"""{RETURNS} {SCORES} start end bars mean_reward exposure buy_and_hold win_rate_interval
    gross_win_rate_interval aux_dir_acc_interval aux_dir_base_rate aux_dir_samples"""
DATA = """source layouts symbols bars start end bar_seconds first_close last_close volume gaps
    repairs order_flow signed_volume order_flow_imbalance rolls"""
ANSWER = """time target position p_up q stop_price target_price pnl net_return total_pnl
    total_cash_pnl"""


def has(found, keys):
    assert not (missing := set(keys.split()) - set(found)), missing


def check_test(folder, figures):
    has(figures, FIGURES)
    has(figures["buy_and_hold"], RETURNS)
    bars, trades = pd.read_parquet(f"{folder}/bars.parquet"), pd.read_csv(f"{folder}/trades.csv")
    hindsight = pd.read_parquet(f"{folder}/hindsight.parquet")
    has(bars, "time target position pnl net_return p_up q_0 q_1 q_2")
    has(trades, "entry_time exit_time side entry_price exit_price stop_price target_price")
    has(trades, "gross_pnl pnl exit_reason gross_cash_pnl cash_pnl")
    has(
        hindsight, "time close gross_return turnover buy_and_hold ridge rose outcome outcome_called"
    )

    total = (bars["pnl"] / hindsight["close"].shift()).fillna(0).cumsum()
    assert len(trades) == figures["trades"] > 0
    assert np.isclose(figures["net_return"], total.iloc[-1])
    assert np.isclose(figures["max_drawdown"], (total.cummax() - total).max())
    assert np.isclose(figures["cash_pnl"], 50 * trades["pnl"].sum())


def functions():
    bars = foxhunt_rt.load_bars("bars.csv", **READING)
    frame = bars.to_frame()
    assert (len(bars), bars.bar_seconds, bars.close[-1]) == (1000, 300, frame["close"].iloc[-1])
    config, common = Config(**SETTINGS), {"device": "cpu", **READING}

    run = foxhunt_rt.train(
        data="bars.csv", out="run", resume=False, config=config, seed=2, **common
    )
    assert run == json.loads(Path("run/summary.json").read_text())
    has(run, f"{HEADER} updates env_steps test folds")
    has(run["data"], DATA)
    has(run["config"], " ".join(SETTINGS))
    (fold,) = run["folds"]
    has(fold, "fold leak selected_features best_epoch updates env_steps train validation test")
    has(fold["epochs"][0], "epoch losses train validation")
    has(fold["epochs"][0]["validation"], FIGURES)
    check_test("run/fold-0", run["test"])

    agent, states = (
        Agent.load(path="run/fold-0/agent.safetensors", device="cpu"),
        np.zeros((2, 128)),
    )
    agent.save(path="agent.safetensors")
    assert (agent.config.seed, agent.q_values(states).shape, agent.p_up(states).shape) == (
        2,
        (2, 3),
        (2,),
    )

    window = {"start": fold["test"]["start"], "end": fold["test"]["end"]}
    again = foxhunt_rt.backtest(
        agent=agent, data="bars.csv", out="again", config=Config(cost_bps=1), **window, **common
    )
    has(again, HEADER)
    check_test("again", again)
    assert again["out_of_sample"] and again["net_return"] == run["test"]["net_return"]
    assert foxhunt_rt.backtest("agent.safetensors", frame, cost_bps=5)["config"]["cost_bps"] == 5

    arms = {"both": {}, "long": {"positions": (0, 1)}}
    study = foxhunt_rt.study(
        "bars.csv",
        "study",
        arms=arms,
        seeds=1,
        scheduler=None,
        resume=False,
        config=config,
        **common,
    )
    has(study, f"{HEADER} seeds blocks arms comparisons failures")
    arm = study["arms"][0]
    has(arm, f"{SCORES} name leak settings config break_even_bps deflated_sharpe")
    has(arm["replicates"][0], f"{SCORES} seed")
    assert all(
        isinstance(arm["baselines"][key], float) for key in ("flat", "buy_and_hold", "ridge")
    )
    returns, wins = study["comparisons"]
    assert (returns["metric"], wins["metric"]) == ("net_return", "win_rate")
    has(
        returns,
        "arm reference difference interval smallest_effect verdict reason seeds paired leak",
    )

    clock = {"timezone": "UTC", "stamped": "start"}
    with PaperTrader(agent=agent, state="paper", history=bars[:900], cost_bps=2, **clock) as trader:
        has(trader.step(bar=frame.iloc[900]), ANSWER)
        assert trader.last_time == frame["time"][900] and isinstance(trader.warnings, tuple)
        try:
            trader.step({"time": "never"})
        except InputError as problem:
            assert isinstance(problem, ValueError)
        else:
            raise AssertionError("a bad bar was taken")
    trader.close()


def commands():
    def foxhunt(line, *more, status=0, feed=None):
        program = [sys.executable, "-m", "foxhunt_rt", *line.split(), *more]
        done = subprocess.run(program, input=feed, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    known = {key: value for key, value in SETTINGS.items() if value is not None}
    Path("s.toml").write_text("".join(f"{key} = {json.dumps(known[key])}\n" for key in known))
    shared = ["--config=s.toml", "--set=cost_bps=1"]
    shared += [f"--{key.replace('_', '-')}={value}" for key, value in READING.items()]
    training = ["--folds=1", "--epochs=1", "--seed=1", "--device=cpu", *shared]
    agent = "cli/fold-0/agent.safetensors"

    has(
        json.loads(foxhunt("inspect bars.csv --json", *shared)),
        f"{DATA} enough_to_train bars_needed warnings",
    )
    foxhunt("train bars.csv --out cli --resume", *training)
    foxhunt("train bars.csv --out cli", *training, status=2)
    foxhunt(
        f"backtest {agent} bars.csv --out b --start 2020-01-04 --end 2020-01-05 --device cpu",
        *shared,
    )
    foxhunt("study bars.csv --out s --resume --seeds 1 --arm a --arm b:bridge=off", *training)
    foxhunt("smoke bars.csv --out smoke", *training)
    foxhunt("report cli")
    foxhunt("doctor")
    assert all(Path(folder, "report.html").exists() for folder in ("cli", "b", "s", "smoke"))
    assert "--scheduler" in foxhunt("study --help")

    bar = pd.read_parquet(BARS).iloc[-1].to_dict() | {"time": "2020-01-04T11:20:00Z"}
    line = f"paper {agent} --state state --history bars.csv"
    has(json.loads(foxhunt(line, *shared, feed=json.dumps(bar))), ANSWER)


def launches(folder):
    source = Path(folder, "scale.cu")
    source.write_text(
        'extern "C" __global__ void scale(float by, float* x) { x[threadIdx.x] *= by; }'
    )
    device = runtime.Device(ordinal=0)
    stream, (start, end) = device.stream(), (device.event(timing=True) for _ in range(2))
    kernel = device.load(runtime.build_kernels(source, Path(folder, "built")))["scale"]
    assert runtime.Device.count() and runtime.driver_version() >= (13, 0)
    assert device.name and device.compute_capability and device.multiprocessors
    assert device.ordinal == 0 and len(device.memory_info()) == 2

    registry = runtime.FoldResetRegistry()
    x = registry.fill("x", device.alloc(shape=8, dtype=np.float32), 0)
    copy = registry.reinitialise("copy", device.alloc(8, np.float32), lambda: np.ones(8, "f4"))
    registry.keep("half", device.alloc((2, 4), runtime.bfloat16)).reshape(8)
    registry.reset(stream)
    x.fill(1, stream)
    x.copy_from_host(np.arange(8, dtype=np.float32), stream)

    config = runtime.LaunchConfig(grid=1, block=8, shared_bytes=0, early_start=False)
    stream.record(start)
    kernel.launch(config, stream, 2, x)
    graph = stream.capture(lambda: kernel.launch(config, stream, 0.5, x))
    graph.launch(stream)
    graph.launch(stream)
    stream.record(end)
    stream.wait(end)
    end.synchronize()
    copy.copy_from_device(x.readonly(), stream)
    assert copy[:4].copy_to_host(stream).shape == (4,) and end.milliseconds_since(start) >= 0
    assert (x.shape, x.size, x.nbytes, x.dtype, len(registry.buffers)) == ((8,), 8, 32, "f4", 3)
    device.borrow(x, stream).close()
    stream.synchronize()

    kinds = runtime.DeviceSlice, runtime.Stream, runtime.Event, runtime.Graph, runtime.Kernel
    assert tuple(map(type, (x, stream, end, graph, kernel))) == kinds
    errors = runtime.BuildError, runtime.CudaError, runtime.DeviceUnavailable
    assert all(issubclass(error, Exception) for error in errors)


if sys.argv[1:]:
    launches(sys.argv[2])
else:
    table = pd.read_parquet(BARS).assign(symbol="AAA")
    table.assign(When=table.pop("time").dt.tz_localize(None)).to_csv("bars.csv", index=False)
    functions()
    commands()
