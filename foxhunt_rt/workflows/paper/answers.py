"""The replies to a feed's lines."""

from datetime import datetime
from typing import NotRequired, TypedDict

from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.workflows.paper.state import State


class Answer(TypedDict):
    """All as of the bar's close. docs/reference/paper-protocol.md describes each key."""

    time: str
    target: float
    position: float
    p_up: float
    q: list[float]
    stop_price: float | None
    target_price: float | None
    pnl: float
    net_return: float
    total_pnl: float
    total_cash_pnl: float
    symbol: str
    quantity: float
    cash_pnl: float
    order: float
    orders: dict[str, float]
    waiting: NotRequired[bool]  # if more lines of the bar may yet come


class Waiting(TypedDict):
    """The reply to a line that completes no bar."""

    time: str
    symbol: str
    waiting: bool
    orders: dict[str, float]


def waiting(state: State, name: str, time: datetime) -> Waiting:
    orders = {key: each.held["order"] for key, each in state.tracks.items() if each.held}
    return {"time": time.isoformat(), "symbol": name, "waiting": True, "orders": orders}


def answer(state: State, name: str, config: Config) -> Answer:
    tracks, track = state.tracks, state.tracks[name]
    assert track.bar and track.step and track.held
    step, held, time = track.step, track.held, track.bar.time
    (point_value,) = terms_of(config, [name], "point_value")
    return {
        "time": time.isoformat(),
        "target": step.target,
        "position": held["position"],
        "p_up": step.p_up,
        "q": list(step.q),
        "stop_price": held["stop_price"] if held["quantity"] else None,
        "target_price": held["target_price"] if held["quantity"] else None,
        "pnl": held["pnl"],
        "net_return": held["net_return"],
        "total_pnl": track.total_pnl,
        "total_cash_pnl": state.total_cash_pnl(config),
        "symbol": name,
        "quantity": held["quantity"],
        "cash_pnl": point_value * held["pnl"],
        "order": held["order"],
        "orders": {
            key: each.held["order"]
            for key, each in tracks.items()
            if each.held and each.bar and each.bar.time == time
        },
    }
