"""Whose a state is, and how a retrained agent takes it over."""

from dataclasses import replace
from datetime import datetime

from foxhunt_rt.config import RISK_CAPITAL, Config, as_stored, terms_of
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.book import Sizing
from foxhunt_rt.workflows.paper.entries import agent_entry
from foxhunt_rt.workflows.paper.history import revision, row_of
from foxhunt_rt.workflows.paper.setup import Setup
from foxhunt_rt.workflows.paper.splits import features_after
from foxhunt_rt.workflows.paper.state import (
    CONDITIONS,
    DRIFT,
    FORECAST,
    FUNDING,
    SIZING,
    State,
)
from foxhunt_rt.workflows.paper.warming import warmed

# What a track remembers of the prices as they were traded, which a history may since have restated.
_OF_THE_ACCOUNT = (CONDITIONS, FUNDING, SIZING, "tape.price")
_OF_THE_AGENT = (DRIFT, FORECAST)
_AGENTS_WARNINGS = ("input", "order flow", "warm-up", "unfunded", "held", "signals", "stale")


def check_owns(setup: Setup, state: State, folder: str) -> None:
    """Refuse a state that was traded by another agent or under other rules."""
    if state.agent != setup.digest:
        raise InputError(
            f"{folder} belongs to another agent. Give the agent that it was last run with, or "
            "choose another --state folder. To hand its account to this agent, add --retrained."
        )
    if changes := _changes(setup, state):
        raise InputError(
            f"{folder} was started with {', '.join(changes.values())}. Go on with the same, or "
            "choose another --state folder."
        )


def check_can_take_over(setup: Setup, state: State, folder: str) -> None:
    """A new agent may trade in any other way, but its money must add up with the old one's."""
    if state.bar_seconds not in (None, setup.clock.bar_seconds):
        raise InputError(
            f"{folder} trades {duration(state.bar_seconds)} bars, and the new agent was trained on "
            f"{duration(setup.clock.bar_seconds)} bars. Choose another --state folder for it."
        )
    then, now = _config_of(state), setup.config
    fixed = {"sizing", "funding", *state.clock}
    if setup.is_sized and (then.capital or RISK_CAPITAL) != (now.capital or RISK_CAPITAL):
        fixed |= {"capital"}
    if terms_of(then, state.tracks, "point_value") != terms_of(now, state.tracks, "point_value"):
        fixed |= {"point_value", "instruments"}
    if changes := [text for key, text in _changes(setup, state).items() if key in fixed]:
        raise InputError(
            f"The account in {folder} was started with {', '.join(changes)}, which a new agent "
            "must keep. Give the same, or choose another --state folder."
        )


def taken_over(setup: Setup, state: State, history: Universe) -> tuple[State, str]:
    """With the account as it stands and the new agent's own memory; and what to tell the user."""
    last, tracks = state.last_time, dict(state.tracks)
    reached = {
        name: _up_to(track.bar.time, name, history.instruments[name])
        for name, track in tracks.items()
        if track.bar and name in history.instruments
    }
    # This also refuses another instrument.
    splits = {name: revision(name, tracks[name], bars).split for name, bars in reached.items()}
    fresh, _, found = warmed(setup, replace(history, instruments=reached) if reached else None)
    for name, track in tracks.items():
        if name in fresh:
            kept = {k: v for k, v in track.features.items() if k.startswith(_OF_THE_ACCOUNT)}
            new = fresh[name]
            memory = features_after(new.features, 1 / splits[name]) | kept  # the account's shares
            tracks[name] = replace(
                track, required=new.required, features=memory, signals=new.signals
            )
        else:
            kept = {k: v for k, v in track.features.items() if not k.startswith(_OF_THE_AGENT)}
            tracks[name] = replace(track, features=kept)

    book = state.book
    notice = f"A new agent, trained on bars up to {setup.checkpoint.seen[1]}, has taken over"
    notice += f" after the bar of {last.isoformat()}." if last else "."
    if changes := _changes(setup, state):
        notice += f" Its settings differ: {', '.join(changes.values())}."
        # Or its last orders, which have been placed, would be sized again under the new ones.
        book = book and Sizing(_config_of(state), setup.clock.bar_seconds).settled(book)
    lasting = {k: v for k, v in state.warnings.items() if not k.startswith(_AGENTS_WARNINGS)}
    state = replace(
        state,
        agent=setup.digest,
        settings=setup.settings,
        tracks=tracks,
        book=book,
        warnings=lasting | found,
        took_over=True,
        unsaved=(agent_entry(setup, state),),
    )
    return state, notice


def _up_to(last: datetime, name: str, bars: Bars) -> Bars:
    if (row := row_of(bars, last)) is None:
        raise InputError(
            f"A new agent warms up on --history, which lacks the last bar taken of {name}, "
            f"that of {last.isoformat()}. Give a history that includes it."
        )
    return bars[: row + 1]


def _config_of(state: State) -> Config:
    return as_stored({key: value for key, value in state.settings.items() if key != "funding"})


def _changes(setup: Setup, state: State) -> dict[str, str]:
    now = setup.config.model_dump(mode="json") | setup.settings | setup.clock.options
    then = as_stored({}).model_dump(mode="json", include={*setup.settings}) | state.settings
    return {
        key: f"{key}={value} (now {now.get(key)})"
        for key, value in (then | state.clock).items()
        if now.get(key) != value
    }
