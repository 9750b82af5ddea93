"""What an agent foresaw in a test, beside what the market then did; and what it went by."""

from itertools import islice

import numpy as np

from foxhunt_rt.agent.bridge import bridged_in_tests, shown_of
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.agent.predictor import Predictor
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.layout import (
    FEATURE_DIM,
    MASKED,
    NEUTRAL_PROB,
    NUM_MEMBERS,
    PLAN_ISV_START,
    PLAN_PARAMS_DIM,
    STATE_DIM,
)
from foxhunt_rt.market.bars import Indices
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.reference.aux_forward import aux_trunk_forward
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.reference.forward import encode, forward
from foxhunt_rt.ops.reference.layers import Tape
from foxhunt_rt.ops.reference.q_backward import gated_gradient

_MOST_CALLS = 1000  # in one window
_MOST_STATES = 256
_INPUTS_NAMED = 16


class Forecasts:
    """The agent on the CPU, shown again some of the states that it met."""

    def __init__(
        self, test: Backtest, agent: Checkpoint, simulation: Simulation, forecast: Forecast | None
    ) -> None:
        self._test, self._agent, self._simulation = test, agent, simulation
        self._forecast = forecast
        self._accounts = simulation.unit_accounts(test.decisions["target"])
        self._ops = ReferenceOps()
        self._predictor = Predictor(self._ops, Memory(self._ops), len(agent.config.positions), 1)
        self._predictor.load(agent.weights)

    def known(self) -> dict[str, np.ndarray]:
        """At each close."""
        decisions, actions = self._test.decisions, range(len(self._agent.config.positions))
        known = {"p_up": decisions["p_up"], **{f"q_{n}": decisions["q"][:, n] for n in actions}}
        if self._forecast:
            known["forecast"] = self._simulation.window.take(self._forecast.expected)
        return known

    def answers(self) -> dict[str, np.ndarray]:
        outcome, called = self._outcome_calls()
        return {"rose": self._simulation.rose, "outcome": outcome, "outcome_called": called}

    def leans_on(self) -> dict[str, float]:
        """The inputs' shares, largest first: in the forecast, if that is what the agent trades."""
        forecaster, names = self._agent.forecaster, self._simulation.market.input_names
        if forecaster and self._agent.config.is_paid_by_forecast:
            return dict(islice(forecaster.leans_on(names).items(), _INPUTS_NAMED))
        return self._shares_in_q()

    def _shares_in_q(self) -> dict[str, float]:
        """Each input's share in the lead of the longest position's Q-value over the shortest's.

        Its part in a state is its scaled value times the lead's slope in it. Largest first.
        """
        network, positions = self._predictor.network, self._agent.config.positions
        states = self._states(_evenly(np.arange(len(self._accounts)), _MOST_STATES))
        q, tape = (
            np.empty((len(states), NUM_MEMBERS, len(positions)), np.float32),
            Tape(network.table),
        )
        forward(network, states, q, tape=tape)
        d_q = np.zeros_like(q)
        d_q[..., np.argmax(positions)], d_q[..., np.argmin(positions)] = 1, -1
        slopes = gated_gradient(network, tape, d_q) * network.tensors["encoder.gate"]
        parts = np.abs(slopes * states)[:, :FEATURE_DIM].sum(axis=0, dtype=float)
        names, total = self._simulation.market.input_names, parts.sum()
        largest = np.argsort(-parts, kind="stable")[:_INPUTS_NAMED]
        return {names[slot]: float(parts[slot] / total) for slot in largest if parts[slot]}

    def _outcome_calls(self) -> np.ndarray:
        """(2, bars): the outcome and the call, at entry bars whose outcome was still to come."""
        kinds, ends = self._simulation.outcomes
        entries, long = self._test.entry_bars, (self._test.trades["side"] > 0).astype(int)
        pending = (kinds[entries, long] != MASKED) & (ends[entries, long] > entries)
        (trades,) = np.nonzero(pending & (self._accounts["position"][entries] != 0))
        trades = _evenly(trades, _MOST_CALLS)
        entries, long = entries[trades], long[trades]

        network, states = self._predictor.network, self._states(entries)
        trunk = aux_trunk_forward(network, encode(network, states, None), None)
        inputs = np.hstack([trunk, states[:, PLAN_ISV_START:][:, :PLAN_PARAMS_DIM]])
        both = np.full((2, len(self._accounts)), MASKED, np.int8)
        both[:, entries] = (
            kinds[entries, long],
            network.mlp("aux.trade_outcome", inputs, None).argmax(1),
        )
        return both

    def _states(self, bars: Indices) -> np.ndarray:
        simulation, scaler = self._simulation, self._agent.scaler
        market, states = simulation.market, np.empty((len(bars), STATE_DIM), self._ops.real)
        scaling = np.stack([scaler.mean, scaler.scale])
        shown = shown_of(self._forecast, simulation.config)
        world = World(market.records, market.features.values, scaling, simulation.rules, shown)
        slot_121 = None
        if bridged_in_tests(simulation.config):
            is_first = np.isin(bars, [part.start for _, part in simulation.window.parts()])
            slot_121 = np.where(is_first, NEUTRAL_PROB, self._test.decisions["p_up"][bars - 1])
        self._ops.experience_state_gather(world, self._accounts[bars], slot_121, states)
        return states


def _evenly(indices: Indices, most: int) -> Indices:
    return indices[:: len(indices) // (most + 1) + 1]
