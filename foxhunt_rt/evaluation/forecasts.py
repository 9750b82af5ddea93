"""What an agent foresaw in a test, beside what the market then did."""

from dataclasses import dataclass

import numpy as np

from foxhunt_rt.agent.bridge import bridged_in_tests
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.agent.predictor import Predictor
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.layout import MASKED, PLAN_ISV_START, PLAN_PARAMS_DIM
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.labels import next_bar_labels
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.ops.reference.aux_forward import aux_trunk_forward
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.reference.forward import encode

_MOST_CALLS = 1000  # in one window


@dataclass(frozen=True)
class Forecasts:
    test: Backtest
    agent: Checkpoint
    features: Features  # of all the bars

    def known(self) -> dict[str, np.ndarray]:
        """At each close."""
        decisions, actions = self.test.decisions, range(len(self.agent.config.positions))
        return {"p_up": decisions["p_up"], **{f"q_{n}": decisions["q"][:, n] for n in actions}}

    def answers(self, simulation: Simulation) -> dict[str, np.ndarray]:
        bars = simulation.bars
        outcome, called = _outcome_calls(self, simulation)
        rose = next_bar_labels(bars, simulation.config.horizon, 0, len(bars))
        return {"rose": rose, "outcome": outcome, "outcome_called": called}


def _outcome_calls(forecasts: Forecasts, simulation: Simulation) -> np.ndarray:
    """(2, bars): the outcome and the call, at entry bars whose outcome was still to come."""
    test, agent, window = forecasts.test, forecasts.agent, simulation.window
    simulation.run(test.decisions["target"], accounts=(accounts := np.zeros(len(window), ACCOUNT)))
    kinds, ends = simulation.outcomes
    entries, long = test.entry_bars - window.start, (test.trades["side"] > 0).astype(int)
    pending = (kinds[entries, long] != MASKED) & (ends[entries, long] > entries)
    (trades,) = np.nonzero(pending & (accounts["position"][entries] != 0))
    trades = trades[:: len(trades) // (_MOST_CALLS + 1) + 1]
    entries, long = entries[trades], long[trades]

    ops, config = ReferenceOps(), simulation.config
    predictor = Predictor(ops, Memory(ops), len(config.positions), len(entries))
    predictor.load(agent.weights)
    network, states = predictor.network, predictor.states
    slot_121 = test.decisions["p_up"][entries - 1] if bridged_in_tests(config) else None
    scaler = np.stack([agent.scaler.mean, agent.scaler.scale])
    features = forecasts.features.values[window.start : window.stop]
    world = World(simulation.records, features, scaler, simulation.rules)
    ops.experience_state_gather(world, accounts[entries], slot_121, states)
    trunk = aux_trunk_forward(network, encode(network, states, None), None)
    inputs = np.hstack([trunk, states[:, PLAN_ISV_START:][:, :PLAN_PARAMS_DIM]])

    both = np.full((2, len(accounts)), MASKED, np.int8)
    both[:, entries] = (
        kinds[entries, long],
        network.mlp("aux.trade_outcome", inputs, None).argmax(1),
    )
    return both
