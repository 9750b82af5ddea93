"""`TradingEnv` is the product's own training and test, for another's policy."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

import foxhunt_rt
from foxhunt_rt import InputError, TradingEnv
from foxhunt_rt.agent import episodes
from foxhunt_rt.agent.collector import Collector
from support.hours import REGULAR, rates_for, round_the_clock
from support.portfolios import TEST_START, universe, wandering
from support.runs import FORECASTING, TINY, market, with_another_future

FIRST_TESTED = 700  # of `market`
QUICK = {"horizon": 10, "episode_steps": 32}

_FLICKERING = Path(__file__).parent / "formats/5/bars.parquet"  # its forecast often changes side
_HOURS = round_the_clock(days=21)
_RULES = {"session": REGULAR, "flat_at_close": True, "daily_loss_limit": 0.002, "borrow_rate": 0.1}
_RULES |= {"tick_size": 0.01, "slippage_ticks": 0.5, "funding": rates_for(_HOURS)}
_PORTFOLIO = {"test_start": TEST_START, "instruments.HALTS.cost_bps": 9, "reward": "per_trade"}
_PORTFOLIO |= {"signals": wandering(9)[["close"]].add_prefix("other_"), "signal_lag": "1d"}
CASES = {
    "forecast": (_FLICKERING, FORECASTING | {"bridge": "held_out"}),
    "neutral": (market(), TINY | {"bridge": "held_out", "eval_aux": "neutral", "hurdle": 2}),
    "rules": (_HOURS, TINY | _RULES | {"bridge": "off", "positions": (-2, 0, 0.5)}),
    "portfolio": (universe(), TINY | _PORTFOLIO | {"bridge": "off"}),
}


@pytest.fixture(scope="module", params=CASES)
def twins(request):
    """An environment, a run with the same settings, and that run's first accounts and rollout."""
    (data, settings), collect, seen = CASES[request.param], Collector.collect, []

    def watched(self, *arguments):
        accounts = self.accounts.copy()
        collect(self, *arguments)
        seen.append((accounts, pickle.loads(pickle.dumps(self.rollout))))

    settings = settings | {"epochs": 1, "rollout_steps": 32}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Collector, "collect", watched)
        run = foxhunt_rt.train(data, device="cpu", **settings)
    return TradingEnv(data, **settings), run, *seen[0]


@pytest.fixture(scope="module")
def env():
    return TradingEnv(market(), **QUICK)


def follow(states):
    return 1 + np.sign(states[:, 122]).astype(int)


def play(envs, seed=0):
    """The states, rewards and times of whole episodes of `follow`."""
    (states, info), steps, truncated = envs.reset(seed=seed), [], [False]
    steps.append((states, np.zeros(len(states)), info["time"]))
    while not truncated[0]:
        states, rewards, _, truncated, info = envs.step(follow(states))
        steps.append((states, rewards, info["time"]))
    return tuple(map(np.array, zip(*steps, strict=True)))


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker(twins):
    check_env(twins[0], skip_render_check=True)
    check_env(twins[0].validation(), skip_render_check=True)


def test_the_same_actions_give_trainings_states_and_rewards(twins, monkeypatch):
    env, _, accounts, rollout = twins
    monkeypatch.setattr(episodes, "new_episodes", lambda _, words: accounts[: len(words)].copy())
    envs = env.vectorized(len(accounts))
    (state, _), (states, _) = env.reset(), envs.reset()
    assert rollout.rewards.any() and len(np.unique(rollout.actions)) == 3
    for theirs, actions, paid in zip(rollout.states, rollout.actions, rollout.rewards, strict=True):
        np.testing.assert_array_equal([state, *states], [theirs[0], *theirs])
        assert states in envs.observation_space
        (state, reward, *_), (states, rewards, *_) = env.step(actions[0]), envs.step(actions)
        np.testing.assert_array_equal(np.float32([reward, *rewards]), [paid[0], *paid])


def test_the_runs_agent_as_a_policy_repeats_its_test(twins):
    env, run, *_ = twins
    answers = []

    def policy(states):
        answers.append(run.agents[0].q_values(states))
        return answers[-1].argmax(axis=1)

    result = env.backtest(policy)
    assert len(run.trades) > 5
    np.testing.assert_allclose(np.concatenate(answers), run.bars.filter(like="q_"), atol=1e-5)
    for ours, theirs in ((result.trades, run.trades), (result.bars, run.bars)):
        theirs = theirs[ours.columns].astype(ours.dtypes)  # a file's times have another unit
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    # No state is shown beside one of a later time.
    assert list(map(len, answers)) == run.bars.groupby("time").size().tolist()


def test_an_episodes_positions_and_results_are_those_of_simulate():
    bars, settings = market(), QUICK | {"brackets": True, "stop_multiple": 0.3}
    env, random = TradingEnv(bars, **settings), np.random.default_rng(0)
    steps, targets = [env.reset(seed=1)[1]], {}
    for action in random.integers(3, size=8).repeat(4):
        targets[steps[-1]["time"]] = env.config.positions[action]
        steps.append(env.step(action)[-1])
    steps = pd.DataFrame(steps)
    result = foxhunt_rt.simulate(pd.Series(targets), bars, **settings)
    simulated = result.bars[: len(steps)]
    assert "stop" in set(result.trades["exit_reason"][:5])
    assert steps["position"].tolist() == simulated["position"].tolist()
    assert np.sign(steps["realised"]).tolist() == np.sign(simulated["pnl"]).tolist()


def test_nothing_that_is_learned_from_depends_on_the_test_bars(env):
    other = TradingEnv(with_another_future(market(), FIRST_TESTED), **QUICK)
    for one, two in ((env, other), (env.validation(), other.validation())):
        played = play(one.vectorized(200))
        assert played[0][..., 122].any()
        np.testing.assert_equal(played, play(two.vectorized(200)))


def test_episodes_cover_their_own_window_and_no_other(twins):
    env, run, *_ = twins
    (fold,) = run["folds"]
    for each, window in ((env, fold["train"]), (env.validation(), fold["validation"])):
        envs = each.vectorized(3000)
        first = envs.reset(seed=0)[1]["time"]
        while not (step := envs.step(np.zeros(3000, int)))[3].all():
            pass
        ends = pd.to_datetime([first.min(), step[4]["time"].max()], utc=True)
        assert ends.tolist() == [pd.Timestamp(window["start"]), pd.Timestamp(window["end"])]


def test_a_validation_window_shorter_than_an_episode_is_one_episode():
    env = TradingEnv(market(), horizon=10, episode_steps=200)
    assert len(play(env.vectorized(1))[0]) == 201
    assert len(play(env.validation().vectorized(1))[0]) == (FIRST_TESTED - 10) // 5


def test_a_backtest_is_a_simulation_with_its_report(tmp_path):
    env = TradingEnv(market(), reward="per_bar", folds=2, **QUICK)
    result = env.backtest(lambda states: 2 * (states[:, 3] > 0), tmp_path / "out")
    again = foxhunt_rt.simulate(result.bars, market(), **result["config"])
    pd.testing.assert_frame_equal(result.trades, again.trades)
    assert result["total_return"] == again["total_return"] != 0
    assert "the policy" in (tmp_path / "out/report.html").read_text()


def test_a_forecast_that_may_be_luck_is_warned_of(caplog):
    TradingEnv(_FLICKERING, **QUICK)
    assert "beyond luck" not in caplog.text
    TradingEnv(wandering(0), cost_bps=0)
    assert "found no edge beyond luck" in caplog.text and "Costs are zero" in caplog.text


def test_each_fold_tests_its_own_bars_alone():
    settings = QUICK | {"folds": 2, "reward": "per_bar"}
    tests = (TradingEnv(market(), fold=fold, **settings).backtest(follow) for fold in range(2))
    times = pd.concat(test.bars["time"] for test in tests)
    assert times.tolist() == market().to_frame()["time"][FIRST_TESTED:].tolist()


def test_a_backtest_may_start_later_but_not_earlier(env):
    time = market().time
    assert len(env.backtest(follow, start=time[900]).bars) == 100
    with pytest.raises(InputError, match="has learned from the bars before"):
        env.backtest(follow, start=time[FIRST_TESTED - 1])


def test_no_step_is_taken_outside_an_episode():
    env = TradingEnv(market(), reward="per_bar", **QUICK)
    for unstarted, action in ((env, 0), (env.vectorized(1), [0])):
        with pytest.raises(ResetNeeded):
            unstarted.step(action)
    env.reset()
    assert [env.step(2)[2:4] for _ in range(32)] == [(False, False)] * 31 + [(False, True)]
    with pytest.raises(ResetNeeded):
        env.step(0)


@pytest.mark.filterwarnings("error")
def test_side_by_side_episodes_restart_as_gymnasiums_wrappers_expect(env):
    envs = RecordEpisodeStatistics(env.vectorized(2))
    envs.reset(seed=0)
    steps = [envs.step([2, 0]) for _ in range(65)]
    assert [at for at, step in enumerate(steps) if step[3].all()] == [31, 64]
    assert steps[32][4]["position"].tolist() == steps[32][1].tolist() == [0, 0]
    assert steps[64][4]["episode"]["l"].tolist() == [32, 32]
    assert [info["symbol"] for info in DictInfoToList(envs).reset()[1]] == ["data", "data"]


def test_a_seed_fixes_the_episodes_and_without_one_they_differ():
    def starts(**seed):
        env = TradingEnv(market(), reward="per_bar", **QUICK, **seed)
        return [env.reset()[1]["time"] for _ in range(6)]

    assert starts(seed=1) == starts(seed=1) != starts(seed=2)
    assert starts() != starts()


def test_it_can_be_sent_to_another_process_in_mid_episode(env):
    env.reset()
    env.step(2)
    np.testing.assert_equal(pickle.loads(pickle.dumps(env)).step(0), env.step(0))


@pytest.mark.parametrize("action", [-1, 3, 1.0, True, "1", None, [0, 1]])
def test_an_action_that_picks_no_position_is_refused(env, action):
    env.reset()
    with pytest.raises(InputError, match="action"):
        env.step(action)
    with pytest.raises(InputError, match="action"):
        env.backtest(lambda states: action)


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda env: TradingEnv(market(), fold=1, **QUICK), "no fold 1: .* make 1 fold"),
        (lambda env: TradingEnv(market(), bridge="leak"), "shows the agent the future"),
        (lambda env: TradingEnv(market(), cost=1), "Did you mean"),
        (lambda env: TradingEnv(market()), "needs [0-9,]+. Give more data"),
        (lambda env: env.vectorized(0), "num_envs"),
        (lambda env: env.backtest(object()), "must be a function"),
        (lambda env: env.backtest(lambda states: (follow(states), None)), "model.predict"),
    ],
)
def test_misuse_is_explained(env, misuse, complaint):
    with pytest.raises(InputError, match=complaint):
        misuse(env)


def test_without_the_extra_only_its_use_fails():
    program = "import sys; sys.modules['gymnasium'] = None\nfrom foxhunt_rt import *\nTradingEnv(0)"
    done = subprocess.run([sys.executable, "-Pc", program], capture_output=True, text=True)
    assert "line 3" in done.stderr
    assert "InputError: TradingEnv needs the gym extra" in done.stderr
