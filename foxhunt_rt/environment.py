"""The simulator and the state of training, as Gymnasium environments."""

import os
from copy import copy
from dataclasses import replace
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
from gymnasium import Env
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from foxhunt_rt.agent.bridge import bridged_in_tests, refuse_leak
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.episodes import Episodes, Policy, targets_of
from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.api import _reader, _stated
from foxhunt_rt.config import Config, defaulting, fitted
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.folds import folds_of
from foxhunt_rt.evaluation.skill import ForecastSummary, could_have_found, is_beyond_luck
from foxhunt_rt.evaluation.warnings import about_run
from foxhunt_rt.files import user_path
from foxhunt_rt.formatting import counted
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.preparation import Preparation
from foxhunt_rt.layout import FEATURE_DIM, FEATURE_LIMIT, FORECAST_DIM, FORECAST_START, STATE_DIM
from foxhunt_rt.market.load_universe import FundingSources, Instruments, Lag, Names, SignalSources
from foxhunt_rt.market.readers.columns.choice import ColumnsOption
from foxhunt_rt.market.readers.series.stamped import Stamped
from foxhunt_rt.market.targets import Targets
from foxhunt_rt.market.times import Time, iso, window_between
from foxhunt_rt.notebook import Result
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.threads import one_blas_thread
from foxhunt_rt.spelling import folded
from foxhunt_rt.workflows.simulate import run_simulation

Info = dict[str, Any]

_FORECAST_LIMIT = 90  # beyond the asinh of any float32


class TradingEnv(Env[np.ndarray, Any]):
    """Episodes of one fold's training bars, with the states and rewards that `train` gives.

    Action i orders the target `config.positions[i]`. No episode reaches the fold's test bars, and
    nothing is fitted on them: only `backtest` shows them to a policy.

    Args:
        data: The bars. It and the options of reading, `symbols` and on, are as for `train`.
        fold: Which of the walk-forward folds, from 0. Unless set, there is only one.
        config: The settings. Keywords go on top. Those of the network's learning do nothing.

    Raises:
        InputError: The data or a setting cannot be used.
    """

    def __init__(
        self,
        data: Instruments,
        *,
        fold: int = 0,
        config: Config | None = None,
        symbols: Names | None = None,
        symbol: str | int | None = None,
        timezone: str | ZoneInfo | None = None,
        stamped: str = "start",
        bar: str | None = None,
        date_format: str | None = None,
        columns: ColumnsOption | None = None,
        signals: SignalSources | None = None,
        signal_lag: Lag | None = None,
        signal_columns: Names | None = None,
        funding: FundingSources | None = None,
        **settings: Any,
    ) -> None:
        config = defaulting(Config(**_stated(config) | settings), folds=1)
        refuse_leak(config)
        self._given = given = _reader(locals())(clock=bar_clock_of(config))
        self.config = config = fitted(config, given.first.bar_seconds, len(given.instruments))
        universe = visible(given, config)
        folds = folds_of(universe, config)
        if not isinstance(fold, int | np.integer) or not 0 <= fold < len(folds):
            raise InputError(
                f"There is no fold {fold!r}: these settings make {counted(len(folds), 'fold')}, "
                "numbered from 0. Set folds or refit for more."
            )
        own = folds[fold]
        universe = universe.until(own.test.stop)
        for warning in about_run(universe, [own], config):
            Observer().warned(warning)

        self._market = market = Market(universe)
        with one_blas_thread():  # as in a run, whose forecast this repeats to the bit
            prepared = Preparation(DeviceMarket(ReferenceOps(), market), own, config, lambda: None)
        if prepared.fit and config.is_paid_by_forecast:
            _warn_of_luck(prepared.fit.summary)
        job = prepared.job(config.seed)
        self._validation = replace(job, window=own.validation, forecast=prepared.held_out)
        self._test = replace(job, window=own.test, forecast=prepared.kept)
        self._lesson = config, job
        self._episodes = Episodes(market, *self._lesson, count=1)
        self._times, self._names = universe.whole.column("time"), np.array(universe.names, object)

        limits = np.ones(STATE_DIM, np.float32)
        limits[:FEATURE_DIM] = FEATURE_LIMIT
        limits[FORECAST_START:][:FORECAST_DIM] = _FORECAST_LIMIT
        self.observation_space = Box(-limits, limits)
        self.action_space = Discrete(len(config.positions))
        _seed(self, config)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """Start flat, at a random bar of any instrument from which a whole episode fits."""
        super().reset(seed=seed)
        return self._episodes.start(self.np_random)[0], self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        """Fill the order at the next open, and move to that bar's close."""
        if not self._episodes.steps_left:
            raise ResetNeeded("No episode is under way. Call reset first.")
        states, rewards = self._episodes.step(action)
        return states[0], rewards.item(), False, not self._episodes.steps_left, self._info()

    def validation(self) -> Self:
        """Another environment, of the validation bars, on which to choose among policies."""
        other = copy(self)
        other._lesson = self._tested, self._validation
        other._episodes = Episodes(self._market, *other._lesson, count=1)
        _seed(other, self.config)
        return other

    def vectorized(self, num_envs: int) -> VectorEnv[np.ndarray, Any, np.ndarray]:
        """That many episodes side by side. A step of hundreds takes about as long as two of one."""
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise InputError(f"num_envs must be a whole number from 1 up, not {num_envs!r}.")
        return _Vectorized(self, int(num_envs))

    def backtest(
        self,
        policy: Policy,
        out: str | os.PathLike[str] | None = None,
        *,
        start: Time | None = None,
    ) -> Result:
        """Trade a policy through the test bars. Returns what `simulate` does for its targets.

        Args:
            policy: From (n, 128) states, one for each instrument with a bar at that time, to
                their n actions.
            out: A folder that holds no results yet. Without one, nothing is written.
            start: The first bar, if later than the test's own.
        """
        if not callable(policy):
            raise InputError(
                "policy must be a function from states to actions, such as "
                "lambda states: model.predict(states, deterministic=True)[0]."
            )
        universe, test = self._market.universe, self._test
        if start is not None:
            test = replace(test, window=window_between(universe.time, start, None))
        if test.window.start < self._test.window.start:
            raise InputError(
                f"The test starts at {iso(universe.time[self._test.window.start])}, and a policy "
                f"has learned from the bars before that. Give a later start than {start}, or none."
            )
        window = universe.window(test.window)

        def decide() -> Targets:
            targets = targets_of(policy, self._market, self._tested, test)
            series = {
                folded(universe.names[span.instrument]): Stamped(
                    span.bars.time.view(np.int64), targets[part]
                )
                for span, part in window.parts()
            }
            return Targets("the policy", series, wide=False, warnings=())

        folder = None if out is None else user_path(out, "out")
        settings = dict(self.config) | {"test_end": iso(window.time[-1])}
        return Result.of(
            *run_simulation(decide, lambda **_: self._given, folder, settings, Observer())
        )

    @property
    def _tested(self) -> Config:
        """The settings outside training, where the bridge may be neutral."""
        config = self.config
        return config if bridged_in_tests(config) else config.model_copy(update={"bridge": "off"})

    def _infos(self, accounts: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "time": self._times[accounts["bar"]],
            "symbol": self._names[accounts["instrument"]],
            "position": accounts["position"].copy(),
            "realised": accounts["last_reward"].copy(),
        }

    def _info(self) -> Info:
        return {name: values[0] for name, values in self._infos(self._episodes.accounts).items()}


class _Vectorized(VectorEnv[np.ndarray, Any, np.ndarray]):
    """All its episodes end in the same step, and the step after that starts the next ones."""

    def __init__(self, env: TradingEnv, num_envs: int) -> None:
        self._env, self._episodes = env, Episodes(env._market, *env._lesson, num_envs)
        self._has_begun = False
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, num_envs)
        self.action_space = batch_space(env.action_space, num_envs)
        _seed(self, env.config)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self._has_begun = True
        return self._episodes.start(self.np_random), self._info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._has_begun:
            raise ResetNeeded("No episode is under way. Call reset first.")
        if self._episodes.steps_left:
            states, rewards = self._episodes.step(actions)
        else:
            states, rewards = self._episodes.start(self.np_random), np.zeros(self.num_envs)
        truncated = np.full(self.num_envs, not self._episodes.steps_left)
        return states, rewards, np.zeros_like(truncated), truncated, self._info()

    def _info(self) -> Info:
        """Gymnasium wants a mask beside each key, of the environments that have it."""
        infos = self._env._infos(self._episodes.accounts)
        return infos | {f"_{name}": np.ones(self.num_envs, bool) for name in infos}


def _warn_of_luck(forecast: ForecastSummary) -> None:
    if not is_beyond_luck(forecast["skill"]):
        Observer().warned(
            "The forecast found no edge beyond luck, so its rewards teach a policy to stay out, or "
            "to trade on what may be luck. With reward=per_bar the market itself pays. "
            + could_have_found(forecast)
        )


def _seed(env: TradingEnv | _Vectorized, config: Config) -> None:
    """Without a seed of their own, copies of an environment must not draw the same episodes."""
    env.np_random, _ = np_random(config.seed if "seed" in config.model_fields_set else None)
