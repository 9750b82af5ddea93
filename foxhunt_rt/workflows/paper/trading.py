"""From the history to a first state, and from each state and bar to the next."""

import hashlib
from dataclasses import replace
from itertools import chain

import numpy as np

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.market import visible
from foxhunt_rt.agent.reuse import ADJUSTABLE, check_bar_size
from foxhunt_rt.agent.stepper import Stepper
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import BOOK, Bars
from foxhunt_rt.market.features import FeatureStream
from foxhunt_rt.workflows.paper import warnings
from foxhunt_rt.workflows.paper.clock import Clock, read_stamp, seconds_between
from foxhunt_rt.workflows.paper.feed import ORDER_FLOW, Bar, Message
from foxhunt_rt.workflows.paper.state import State

_TRADING_SETTINGS = {*ADJUSTABLE, "positions", "horizon", "bridge", "order_flow"} - {"capital"}


class Trading:
    """One agent under one set of rules. It keeps no state and touches no file."""

    def __init__(self, checkpoint: Checkpoint, config: Config, clock: Clock) -> None:
        self._checkpoint = checkpoint
        self._config = config
        self._clock = clock
        self._stepper = Stepper(checkpoint, config)

    def begin(self, history: Bars | None) -> State:
        state = State(
            agent=_digest(self._checkpoint),
            settings=self._config.model_dump(mode="json", include=_TRADING_SETTINGS),
            warnings=dict(warnings.about_warm_up(self._checkpoint, history)),
        )
        if history is None:
            return state
        check_bar_size(self._checkpoint, history)
        history, stream = visible(history, self._config), FeatureStream()
        stream.push(history)
        required = ["volume"] if history.volume.any() else []
        required += [name for name in ORDER_FLOW if getattr(history, name) is not None]
        found = warnings.about_source(self._checkpoint, self._config, history)
        return replace(
            state,
            required=required,
            features=stream.state,
            bar=Bar.last_of(history),
            warnings=dict(found) | state.warnings,
        )

    def check_owns(self, state: State, name: str) -> None:
        """Refuse a state that was traded by another agent or under other rules."""
        if state.agent != _digest(self._checkpoint):
            raise InputError(
                f"{name} belongs to another agent. Give the agent that it was started with, or "
                "choose another --state folder."
            )
        now = self._config.model_dump(mode="json") | self._clock.options
        if changes := [
            f"{key}={value} (now {now[key]})"
            for key, value in (state.settings | state.clock).items()
            if now[key] != value
        ]:
            raise InputError(
                f"{name} was started with {', '.join(changes)}. Go on with the same, or choose "
                "another --state folder."
            )

    def advance(self, state: State, message: Message) -> State:
        """The state after a bar, which is `state` itself if that bar was its last."""
        clock, offered = self._clock, self._offered(message)
        required = state.required if state.bar else offered
        stamp, values = read_stamp(message["time"]), message.values(required)
        readings = [Bar(start, values) for start in clock.starts(stamp)]
        if state.step and state.bar in readings:
            return state
        bar = self._following(state.bar, readings) if state.bar else readings[0]

        bars, stream = bar.as_bars(clock.bar_seconds), FeatureStream(state.features)
        step = self._stepper.step(state.step, bars, stream.push(bars))
        if not np.isfinite([*step.q, step.p_up]).all():
            raise InputError("The agent's outputs are not finite for this bar. Train it anew.")

        pace = _pace(state, bar)
        found = chain(
            warnings.about_step(state.bar, bar, (state.step or step).sigma, pace["steps"], clock)
            if state.bar
            else warnings.about_source(self._checkpoint, self._config, bars),
            warnings.about_bar(self._checkpoint, bar),
            warnings.about_message(stamp, clock, offered, bar),
        )
        return replace(
            state,
            clock=clock.options,
            required=required,
            features=stream.state,
            bar=bar,
            step=step,
            total_pnl=state.total_pnl + step.pnl,
            pace=pace,
            warnings=state.warnings | dict(found),
        )

    def _offered(self, message: Message) -> list[str]:
        """What the bar has besides prices, of all that the agent may see."""
        groups: list[tuple[str, ...]] = [("volume",)]
        if self._config.order_flow != "hidden":
            groups += [("taker_buy_volume",), BOOK]
        whole = (group for group in groups if all(name in message for name in group))
        return list(chain.from_iterable(whole))

    def _following(self, last: Bar, readings: list[Bar]) -> Bar:
        """Of the two passes of an hour that the clocks repeat, the nearer to the bar now due."""
        due = last.time + self._clock.length
        bar = min(readings, key=lambda reading: abs(reading.time - due))
        self._clock.check_follows(bar.time, last.time)
        if last.values["close"] + bar.values["adjustment"] <= 0:
            raise InputError(
                "The adjustment takes the previous close to zero or below. It must be the new "
                "contract's price less the old one's."
            )
        return bar


def _pace(state: State, bar: Bar) -> dict[str, int]:
    seconds = seconds_between(state.bar.time, bar.time) if state.bar else 0
    steps = state.pace["steps"] + 1 if seconds == state.pace["seconds"] else 1
    return {"seconds": seconds, "steps": steps}


def _digest(checkpoint: Checkpoint) -> str:
    """Of the numbers alone, so that an agent saved again by a later release is still the same."""
    digest = hashlib.sha256()
    for array in (checkpoint.weights, checkpoint.scaler.mean, checkpoint.scaler.scale):
        digest.update(array.tobytes())
    return f"sha256:{digest.hexdigest()}"
