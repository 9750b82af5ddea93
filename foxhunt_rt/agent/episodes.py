"""Training's episodes and a test, on the CPU, for a policy that is not this package's network."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from foxhunt_rt.agent.bridge import shown_of
from foxhunt_rt.agent.collector import episode_spans
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.market import Market
from foxhunt_rt.agent.rules import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.layout import MASKED, NEUTRAL_PROB, NUM_AUX_HEADS, STATE_DIM
from foxhunt_rt.ops.buffers import Labels, Transitions, World
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.ops.reference.act_and_step import act_and_step, new_episodes
from foxhunt_rt.ops.reference.gather import experience_state_gather
from foxhunt_rt.ops.reference.simulator import Simulator

Policy = Callable[[np.ndarray], ArrayLike]  # from [n, STATE_DIM] states to n actions


class Episodes:
    """Accounts that start and end together, within a job's window, and are paid as in training."""

    def __init__(self, market: Market, config: Config, job: Job, count: int) -> None:
        longest = max((len(span.rows) for span in market.warm(job.window).spans), default=0)
        if longest < 2:
            raise InputError("No instrument has two bars in that window, once it has warmed up.")
        self._steps = min(config.episode_steps, longest - 1)  # validation may hold no whole one
        self._config = config.model_copy(update={"episode_steps": self._steps, "epsilon": 0.0})
        self._view, self._job = _View(market, config, job), job.record(self._config)
        masked = np.broadcast_to(np.int8(MASKED), (market.rows, 2))  # no side head learns here
        self._labels = Labels(
            episode_spans(market, job.window, self._config),
            *(masked[:, 0], masked[:, 0], masked, masked),
            job.forecast.expected if job.forecast and config.is_paid_by_forecast else None,
        )
        self.accounts = np.zeros(count, ACCOUNT)
        self.steps_left = 0

    def start(self, random: np.random.Generator) -> np.ndarray:
        """The first states."""
        words = random.integers(2**32, size=len(self.accounts))
        self.accounts, self.steps_left = new_episodes(self._labels.spans, words), self._steps
        return self._view.states(self.accounts, is_first=True)

    def step(self, actions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The next states, and the rewards."""
        count, choices = len(self.accounts), np.arange(len(self._config.positions))
        q = _checked(actions, count, self._config)[:, None, None] == choices  # of one sure member
        row = Transitions(
            states=None,
            actions=np.empty((1, count), np.int8),
            rewards=np.empty((1, count)),
            labels=np.empty((NUM_AUX_HEADS, 1, count), np.int8),
        )
        world, p_up = self._view.world, np.empty(count)
        act_and_step(world, self._labels, self._job, q, self.accounts, p_up, row, 0, self._steps)
        self.steps_left -= 1
        return self._view.states(self.accounts, is_first=False), row.rewards[0]


def targets_of(policy: Policy, market: Market, config: Config, job: Job) -> np.ndarray:
    """Its target at each bar of a job's window, with an account for each instrument.

    The states that it is given together are all of one time, so none shows another's future.
    """
    view, window = _View(market, config, job), market.universe.window(job.window)
    accounts = np.zeros(len(market.universe.names), ACCOUNT)
    for instrument, _, rows in window.spans:
        accounts[["instrument", "bar", "bars_left"]][instrument] = instrument, rows[0], len(rows)
    first_bars, positions = accounts["bar"].copy(), np.array(config.positions)
    instruments = window.spread(np.arange(len(accounts)))[window.by_time]
    targets = np.zeros(market.rows)
    for closed in np.split(instruments, np.bincount(window.steps).cumsum()[:-1]):
        deciding = accounts[closed]
        states = view.states(deciding, is_first=deciding["bar"] == first_bars[closed])
        targets[deciding["bar"]] = positions[_checked(policy(states), len(states), config)]
        deciding["bars_left"] -= 1
        moved = deciding[deciding["bars_left"] > 0]
        Simulator(view.world, moved, trades=None).step(targets[moved["bar"]])
        accounts[moved["instrument"]] = moved
    return window.take(targets)


class _View:
    """With no next-bar head, only the fitted forecast can feed the bridge."""

    def __init__(self, market: Market, config: Config, job: Job) -> None:
        self.world = World(
            market.records,
            market.features.values,
            np.stack([job.scaler.mean, job.scaler.scale]),
            trading_rules(config, market.universe.names),
            shown_of(job.forecast, config),
        )
        self._p_up = job.forecast.p_up if job.forecast and config.bridge == "held_out" else None

    def states(self, accounts: np.ndarray, is_first: bool | np.ndarray) -> np.ndarray:
        states, bridge = np.empty((len(accounts), STATE_DIM), np.float32), None
        if self._p_up is not None:
            bridge = np.where(is_first, NEUTRAL_PROB, self._p_up[accounts["bar"] - 1])
        experience_state_gather(self.world, accounts, bridge, states)
        return states


def _checked(given: ArrayLike, count: int, config: Config) -> np.ndarray:
    try:
        actions, choices = np.ravel(given), len(config.positions)
    except ValueError:
        raise InputError(
            "Give the actions alone, as one array: of what model.predict returns, the first part."
        ) from None
    if len(actions) != count:
        raise InputError(f"Each state needs one action, but {count:,} got {len(actions):,}.")
    is_known = (actions[:, None] == np.arange(choices)).any(axis=1)
    if actions.dtype.kind not in "iu" or not is_known.all():
        raise InputError(
            f"An action is an integer from 0 to {choices - 1}, which picks one of the positions "
            f"{config.positions}. It cannot be {actions.item(is_known.argmin())!r}."
        )
    return actions
