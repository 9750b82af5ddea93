"""What the journal is told of each bar, and of each agent. See docs/reference/paper-protocol.md."""

from dataclasses import asdict

from foxhunt_rt.agent.reuse import ADJUSTABLE
from foxhunt_rt.config import Config, fitted, terms_of
from foxhunt_rt.market.features.slots import input_names
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.results.journal import Entry
from foxhunt_rt.workflows.paper.fills import Fills
from foxhunt_rt.workflows.paper.setup import Setup
from foxhunt_rt.workflows.paper.state import State, Track

_OF_TRADES = ("side", "bars", "entry_price", "exit_price", "gross_pnl", "pnl")


def bar_entry(config: Config, name: str, track: Track, fills: Fills, **marks: bool) -> Entry:
    """`track` is as the bar left it. Only the `marks` that are true are written."""
    assert track.bar and track.step and track.held
    (point_value,), held = terms_of(config, [name], "point_value"), track.held
    closed = [
        {
            **{key: trade[key] for key in _OF_TRADES},
            "exit_reason": EXIT_REASONS[trade["exit_reason"]],
            "cash_pnl": point_value * trade["pnl"],
        }
        for trade in fills.closed
    ]
    return {
        "kind": "bar",
        "time": track.bar.time.isoformat(),
        "symbol": name,
        "close": track.step.close,
        "target": track.step.target,
        "position": held["position"],
        "quantity": held["quantity"],
        "p_up": track.step.p_up,
        "pnl": held["pnl"],
        "cash_pnl": point_value * held["pnl"],
        "traded": point_value * fills.traded,
        "costs": {kind: point_value * paid for kind, paid in fills.paid.items() if paid},
        "closed": closed,
        **({"shares": track.shares} if track.shares != 1 else {}),
        **{key: True for key, is_so in marks.items() if is_so},
    }


def agent_entry(setup: Setup, state: State) -> Entry:
    """Of the agent that decides from here on."""
    agent, config, last = setup.checkpoint, setup.config, state.last_time
    trained = fitted(agent.config, setup.clock.bar_seconds, len(agent.instruments))
    changed = [key for key in ADJUSTABLE if getattr(config, key) != getattr(trained, key)]
    return {
        "kind": "agent",
        "agent": setup.digest,
        "after": last and last.isoformat(),
        "total_cash_pnl": state.total_cash_pnl(config),
        "bar_seconds": setup.clock.bar_seconds,
        "seen": list(agent.seen),
        "is_final": agent.is_final,
        "tested": agent.tested and asdict(agent.tested),
        "inputs": input_names("quotes" in agent.order_flow, agent.signals),
        "config": config.model_dump(mode="json"),
        "trained_with": trained.model_dump(mode="json", include={*changed}),
    }
