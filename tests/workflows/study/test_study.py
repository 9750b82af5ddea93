import gc
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import InputError
from foxhunt_rt.cli.settings import read_arms
from foxhunt_rt.jobs import runner
from foxhunt_rt.jobs.worker import Worker
from foxhunt_rt.runtime import Device
from report.pages import Page
from support.runs import DEVICES, TINY, TINY_OPTIONS, market, read_tables

ARMS = {"plain": {}, "<b>[red]dear": {"cost_bps": 30, "positions": (-1, 1)}}
SETTINGS = TINY | {"epochs": 1, "seed": 3}


@pytest.fixture(scope="module", params=DEVICES)
def study(request, tmp_path_factory):
    def again(out, data=None, **changes):
        options = SETTINGS | {"arms": ARMS, "seeds": 5, "device": request.param}
        options |= {"resume": True} | changes
        return foxhunt_rt.study(data or market(), out, **options)

    folder = tmp_path_factory.mktemp("study")
    return SimpleNamespace(folder=folder, summary=again(folder), again=again, device=request.param)


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study.folder, tmp_path / "copy")


@pytest.fixture
def jobs_run(monkeypatch):
    """The seeds that workers were given. Those put in `failing` diverge."""
    log, run = SimpleNamespace(seeds=[], failing=set()), Worker.run

    def logged(self, task, *rest):
        log.seeds.append(task.seed)
        if task.seed in log.failing:
            raise FloatingPointError("Training diverged")
        return run(self, task, *rest)

    monkeypatch.setattr(Worker, "run", logged)
    return log


def test_the_summary_is_saved_and_borne_out_by_the_jobs_files(study):
    summary = study.summary
    assert json.loads((study.folder / "study.json").read_text()) == summary
    for index, arm in enumerate(summary["arms"]):
        assert [each["seed"] for each in arm["replicates"]] == [3, 4, 5, 6, 7]
        folders = study.folder.glob(f"arm-{index}/*/fold-0")
        jobs = [read_tables(folder, summary | arm) for folder in folders]
        pnl = np.concatenate([job.trades["pnl"] for job in jobs])
        assert arm["net_return"] == pytest.approx(sum(j.bars["net_return"].sum() for j in jobs) / 5)
        assert (arm["trades"], arm["win_rate"]) == (len(pnl) / 5, np.mean(pnl > 0))
        assert arm["baselines"]["ridge"] == pytest.approx(jobs[0].hindsight["ridge"].sum())
        capital, held = jobs[0].hindsight["close"][0], arm["buy_and_hold"]
        assert arm["capital"] == held["capital"] == arm["ridge"]["capital"] == capital
        assert arm["total_return"] == pytest.approx(pnl.sum() / 5 / capital)
        traded = sum(job.hindsight["traded"].sum() for job in jobs) / 5
        margin = 1e-4 * (arm["break_even_bps"] - arm["config"]["cost_bps"])
        assert arm["total_return"] == pytest.approx(margin * traded / capital)


def test_five_seeds_find_that_dear_trading_hurts(study):
    returns, wins = study.summary["comparisons"]
    plain, dear = study.summary["arms"]
    assert (returns["metric"], wins["metric"]) == ("net_return", "win_rate")
    assert returns["difference"] == pytest.approx(dear["net_return"] - plain["net_return"])
    assert (returns["verdict"], returns["paired"]) == ("hurts", True)
    (money,) = study.summary["total_return_comparisons"]
    assert money["difference"] == pytest.approx(dear["total_return"] - plain["total_return"])
    assert (money["metric"], money["verdict"]) == ("total_return", "hurts")


def test_an_arm_with_too_little_capital_is_ruined_and_is_not_said_to_make_money(study, tmp_path):
    summary = study.again(tmp_path, arms={"rich": {}, "poor": {"capital": 1e-3}}, seeds=1)
    rich, poor = summary["arms"]
    assert (rich["ruined"], poor["ruined"], rich["net_return"]) == (False, True, poor["net_return"])
    assert any("arm 'poor' were ruined" in warning for warning in summary["warnings"])
    assert any("capital of arm 'poor' is not" in warning for warning in summary["warnings"])
    assert not any("capital" in warning for warning in study.summary["warnings"])
    earning = int(rich["total_return"] > 0)
    assert f"{earning} of the 2 arms made money" in Page.of(tmp_path).text


def test_a_job_is_what_train_gives_with_its_seed(study, tmp_path):
    foxhunt_rt.train(market(), tmp_path, device=study.device, **SETTINGS | {"seed": 5})
    for name in ("bars.parquet", "hindsight.parquet", "trades.csv"):
        job = study.folder / "arm-0" / "seed-5" / "fold-0" / name
        assert job.read_bytes() == (tmp_path / "fold-0" / name).read_bytes()


def test_a_failed_job_is_reported_and_only_unfinished_jobs_are_run_again(study, copy, jobs_run):
    (copy / "arm-0/seed-4/fold-0/job.json").unlink()
    shutil.rmtree(copy / "arm-1/seed-6")
    jobs_run.failing.add(4)
    summary = study.again(copy)
    error = "FloatingPointError: Training diverged"
    assert summary["failures"] == [{"arm": "plain", "seed": 4, "fold": 0, "error": error}]
    assert [len(arm["replicates"]) for arm in summary["arms"]] == [4, 5]
    assert {(c["verdict"], c["seeds"]) for c in summary["comparisons"]} == {("inconclusive", 4)}
    assert any("Jobs that failed: 1" in warning for warning in summary["warnings"])

    jobs_run.failing.clear()
    with pytest.raises(InputError, match=r"jobs failed\. Add --resume"):
        study.again(copy, resume=False)
    assert study.again(copy) == study.summary
    assert sorted(jobs_run.seeds) == [4, 4, 6]


def test_jobs_with_a_missing_or_damaged_file_are_run_again(study, copy, jobs_run):
    trades = copy / "arm-0/seed-3/fold-0/trades.csv"
    trades.write_text("".join(trades.read_text().splitlines(keepends=True)[:3]))
    (copy / "arm-0/seed-4/fold-0/bars.parquet").unlink()
    (copy / "arm-0/seed-5/fold-0/hindsight.parquet").write_bytes(b"")
    (copy / "arm-0/seed-6/fold-0/job.json").write_text("{")
    assert study.again(copy) == study.summary
    assert sorted(jobs_run.seeds) == [3, 4, 5, 6]


def test_a_failure_in_the_tables_costs_only_its_job(study, tmp_path, monkeypatch):
    tables_of = runner.tabulate

    def failing(targets, simulation, *others):
        if simulation.config.cost_bps == 1:
            raise MemoryError("no room")
        return tables_of(targets, simulation, *others)

    monkeypatch.setattr(runner, "tabulate", failing)
    summary = study.again(tmp_path, seeds=1)
    assert [each["error"] for each in summary["failures"]] == ["MemoryError: no room"]
    assert [len(arm["replicates"]) for arm in summary["arms"]] == [0, 1]


def test_arms_that_differ_only_in_name_are_warned_of(study, tmp_path):
    arms = {"baseline": {"bridge": "off"}, "bridge": {}, "per-trade": {}}
    warnings = " ".join(study.again(tmp_path, arms=arms, seeds=1)["warnings"])
    assert "'per-trade' has the same settings as 'bridge'" in warnings
    assert warnings.count("the same settings") == 1


def test_a_setting_that_every_arm_overrides_is_warned_of(study, tmp_path):
    arms = {"off": {"bridge": "off", "cost_bps": 7}, "on": {"bridge": "on", "cost_bps": 8}}
    summary = study.again(tmp_path, arms=arms, seeds=1, bridge="leak", cost_bps=7)
    assert [each for each in summary["warnings"] if each.startswith("Every arm")] == [
        "Every arm has a bridge of its own, so none runs with bridge=leak."
    ]


@pytest.mark.fake
def test_a_study_on_a_gpu_gives_its_memory_back_without_a_garbage_collection(tmp_path):
    gc.disable()
    before = Device().memory_info()
    arms = {"a": {}, "b": {"order_flow": "hidden"}, "c": {"horizon": 5}}
    summary = foxhunt_rt.study(market(), tmp_path, arms=arms, seeds=2, device="cuda", **SETTINGS)
    assert (summary["failures"], summary["device"]) == ([], "cuda:0")
    assert Device().memory_info() == before


def test_a_study_whose_every_job_fails_still_ends(study, tmp_path, jobs_run):
    jobs_run.failing.add(3)
    summary = study.again(tmp_path, seeds=1)
    assert [arm["net_return"] for arm in summary["arms"]] == [None, None]
    assert [comparison["difference"] for comparison in summary["comparisons"]] == [None, None]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seeds": 6}, "seeds=5, not 6"),
        ({"gamma": 0.5}, "arms.plain.gamma=0.97, not 0.5"),
        ({"arms": None}, "other arms: 'plain', "),
        ({"arms": dict(reversed(ARMS.items()))}, "other arms"),
        ({"data": market(seed=1)}, "other data"),
    ],
)
def test_a_study_goes_on_only_as_it_began(study, change, words):
    with pytest.raises(InputError, match=words):
        study.again(study.folder, **change)


def test_a_run_and_a_study_never_share_a_folder(study, tmp_path):
    with pytest.raises(InputError, match="already holds results"):
        foxhunt_rt.train(market(), study.folder, resume=True, **TINY)
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(InputError, match="already holds results"):
        study.again(tmp_path)


def test_an_arm_may_hide_order_flow_and_set_its_own_seeds_and_folds(study, tmp_path):
    own = {"order_flow": "hidden", "seed": 9, "folds": 2}
    summary = study.again(tmp_path / "study", arms={"a": {}, "b": own}, seeds=1)
    assert not summary["comparisons"][0]["paired"]
    bare = market().to_frame().drop(columns="taker_buy_volume")
    settings = SETTINGS | {"seed": 9, "folds": 2}
    alone = foxhunt_rt.train(bare, tmp_path / "run", device=study.device, **settings)
    assert summary["arms"][1]["net_return"] == alone["test"]["net_return"]


def test_arms_on_the_command_line():
    assert read_arms(["plain", " long only : positions=0,1, horizon=5,"]) == {
        "plain": {},
        "long only": {"positions": "0,1", "horizon": "5"},
    }


def test_the_command_prints_arms_and_verdicts_and_exits_1_for_a_failed_job(tmp_path, jobs_run):
    market().to_frame().to_parquet(data := tmp_path / "bars.parquet")
    line = ("study", data, "--out", tmp_path / "out", "--seeds=2", "--device=cpu", *TINY_OPTIONS)
    jobs_run.failing.add(1)
    assert foxhunt(*line).status == 1
    jobs_run.failing.clear()
    done = foxhunt(*line, "--resume")
    assert done.status == 0
    for words in ("baseline bridge", "ridge", "break-even", "We cannot tell whether bridge"):
        assert words in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--arm a", "2 to 1,000 arms"),
        ("--arm a --arm a:gamma=0.5", "Two arms are called 'a'"),
        ("--arm a --arm gamma=0.5", "has no name"),
        ("--arm a --arm :gamma=0.5", "must be a line of text"),
        ("--arm a --arm b:gamma", "Arm 'b': --arm 'gamma' is not key=value"),
        ("--arm a --arm b:gama=0.5", "Arm 'b': There is no setting 'gama'. Did you mean gamma?"),
        ("--seeds 0", "--seeds must be from 1"),
    ],
)
def test_bad_arms_exit_2_before_the_data_is_read(tmp_path, options, words):
    done = foxhunt("study", "absent.csv", "--out", tmp_path / "out", *options.split())
    assert (done.status, words in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_an_arm_that_does_not_fit_in_memory_is_named(tmp_path):
    arms = {"first": {}, "huge": {"envs": 2**20, "replay_rollouts": 100_000}, "last": {"envs": 4}}
    with pytest.raises(InputError, match=r"^Arm 'huge': This run needs .* Lower"):
        foxhunt_rt.study(market(), tmp_path, arms=arms, device="cpu", **SETTINGS)


def test_a_warning_of_settings_names_its_arms_unless_it_is_of_all(tmp_path):
    arms = {"free": {"cost_bps": 0}, "large": {"positions": (-2, 2)}}
    settings = SETTINGS | {"max_leverage": 2}
    summary = foxhunt_rt.study(market(), tmp_path, arms=arms, seeds=1, device="cpu", **settings)
    for words, start in {
        "Costs are zero": "In arm 'free': ",
        "The largest position is 2": "In arm 'large': ",
        "Positions are in units": "",
    }.items():
        (warning,) = (each for each in summary["warnings"] if words in each)
        assert warning.startswith(start + words)
