"""From a history to what the agent remembers of it, and to a first state."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from foxhunt_rt.agent.market import visible
from foxhunt_rt.agent.reuse import about_funding
from foxhunt_rt.errors import InputError
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.features import Features, FeatureStream
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.slots import fill_slots
from foxhunt_rt.market.readers.columns.symbols import contract_of
from foxhunt_rt.market.readers.series.entitlements import UNPAID
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.volatility import seconds_of, yearly_volatility
from foxhunt_rt.workflows.paper import warnings
from foxhunt_rt.workflows.paper.book import Book
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.feed import ORDER_FLOW, Bar
from foxhunt_rt.workflows.paper.setup import Setup
from foxhunt_rt.workflows.paper.state import CONDITIONS, FORECAST, SIZING, State, Track

Latest = dict[str, tuple[float, float]]  # the time and the volatility of each one's last whole bar


def begin(setup: Setup, names: Sequence[str], history: Universe | None) -> State:
    tracks, latest, found = warmed(setup, history)
    return State(
        agent=setup.digest,
        settings=setup.settings,
        tracks=dict.fromkeys(names, Track()) | tracks,
        book=Book.new(setup.config, latest) if setup.is_sized else None,
        clock=setup.clock.options if setup.clock.builds else {},
        warnings=found,
    )


def warmed(
    setup: Setup, history: Universe | None
) -> tuple[dict[str, Track], Latest, dict[str, str]]:
    """The tracks after that history, how each ended, and the warnings of a start from it."""
    agent, tracks, latest = setup.checkpoint, {}, {}
    found = dict(warnings.about_warm_up(agent, history))
    if history:
        history = visible(history.map(with_last_factor), setup.config, agent.config)
        found = dict(warnings.about_source(agent, setup.config, history)) | found
        for name, bars in history.instruments.items():
            tracks[name], latest[name] = _track_after(setup, name, bars)
            found |= warnings.about_session(tracks[name].building, bars, setup.clock)
    for warning in about_funding(agent, bool(setup.funding)):
        found["unfunded"] = warning
    return tracks, latest, found


def roll(
    setup: Setup, memory: dict[str, Floats], bars: Bars, signals: Mapping[str, ArrayLike]
) -> tuple[Bars, dict[str, Floats], Features, Forecast | None, float]:
    """Those bars with their conditions, the memory after them, what the agent sees of them,
    and the last one's volatility."""
    bars = setup.venue.subject(bars, Rolling(memory := dict(memory), CONDITIONS))
    agent, stream = setup.checkpoint, FeatureStream(memory)
    features, memory = stream.push(bars), stream.state
    unknown = {each.name: math.nan for each in agent.signals}
    fill_slots(features.values, {**unknown, **signals}, agent.signals)
    forecast, rolling = None, Rolling(memory, FORECAST)
    if agent.forecaster:
        forecast = agent.forecaster.push(features.values, agent.scaler, rolling)
    volatility = yearly_volatility(bars, Rolling(memory, SIZING)) if setup.is_sized else [0]
    return bars, memory, features, forecast, float(volatility[-1])


def offered_by(bars: Bars) -> list[str]:
    """What they have besides prices."""
    volume = ["volume"] if bars.volume.any() else []
    return volume + [key for key in ORDER_FLOW if getattr(bars, key) is not None]


def contract_at_end(bars: Bars) -> dict[str, str]:
    end = bars.starts.view(np.int64)[-1] + bars.bar_seconds * NANOSECONDS
    listings = ["", *(each for since, each in bars.origin.symbols if since < end)]
    held = contract_of(*listings[-1].partition(" #")[::2])
    return {"symbol": held, "since": ""} if held else {}


def with_last_factor(bars: Bars) -> Bars:
    """The feed may go on with the rows of their `to_frame`."""
    own = {} if bars.payout_factor is None else {"payout_factor": float(bars.payout_factor[-1])}
    levels = own | dict(bars.origin.last_levels)
    return replace(bars, origin=replace(bars.origin, last_levels=tuple(levels.items())))


def _track_after(setup: Setup, name: str, bars: Bars) -> tuple[Track, tuple[float, float]]:
    required, contract = offered_by(bars), contract_at_end(bars)
    building = Building.after(bars, setup.clock) if setup.clock.builds else None
    if building and building.bar:
        bars = bars[:-1]
    if not len(bars):
        raise InputError(f"The history of {name} has no whole bar. Give more of it, or none.")

    known = setup.inputs.over(name, bars)
    _, memory, _, _, volatility = roll(setup, {}, bars, known)
    last_step = np.diff(bars.time[-2:].astype("M8[s]").view(np.int64)).sum()
    track = Track(
        required,
        memory,
        Bar.last_of(bars),
        pace={"seconds": int(last_step), "steps": 0},
        signals={key: float(x[-1]) for key, x in known.items() if not np.isnan(x[-1])},
        pays_stated=set(UNPAID).isdisjoint(bars.warnings),
        contract=contract,
        building=building,
    )
    return track, (float(seconds_of(bars.time[-1:])[0]), volatility)
