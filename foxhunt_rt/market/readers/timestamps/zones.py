"""Local clock times to UTC, through both of the year's clock changes."""

import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Indices
from foxhunt_rt.market.clocks import DAY, Nanoseconds, clock_of
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.symbols import rows_by_contract
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.market.readers.timestamps.times import Stamps
from foxhunt_rt.moments import zone_named

TAKEN_AS_UTC = "Times with no time zone were taken as UTC. If they are not, pass --timezone."

_ZONE_IN_TITLE = re.compile(r"\(([A-Z]{1,3}T|(UTC|GMT) ?[-+].+|[A-Z][a-z]+/\w+)\)")  # Time (EET)


def find_zone(name: str) -> ZoneInfo:
    if not (zone := zone_named(name)):
        raise InputError(
            f"--timezone {name!r} is not a time zone. Give a name like UTC, America/New_York or "
            "Europe/Athens."
        )
    return zone


def to_utc(
    table: Table, stamps: Stamps, contract: Indices, zone: ZoneInfo | None, notes: Notes
) -> Nanoseconds:
    """The stamps in UTC, with the local ones read in `zone`."""
    if not stamps.local.any():
        if zone is not None and zone.key != "UTC" and (clock_of(stamps.values, zone) % DAY).any():
            notes.warn(f"--timezone {zone} was not used for times that state their own zone.")
        return stamps.values
    if zone is None:
        if _ZONE_IN_TITLE.search(title := table.title("time")):
            raise InputError(
                f"{table.sheet.name} heads its times {title!r}, so they are not in UTC. Say whose "
                "clock they follow, like --timezone Europe/Athens."
            )
        notes.warn(TAKEN_AS_UTC)
        return stamps.values
    times = stamps.values.copy()
    for each, rows in rows_by_contract(np.where(stamps.local, contract, -1)).items():
        if each >= 0:
            times[rows] = _localize(table.take(rows), times[rows], zone, notes)
    return times


def offsets(stamps: Stamps, time: Nanoseconds, zone: ZoneInfo | None) -> Nanoseconds:
    """How far ahead of UTC the exchange's clock was: as the stamps say, or else as `zone` does."""
    if zone is None or np.any(stamps.offset):
        return np.asarray(stamps.values + stamps.offset - time)
    return clock_of(time, zone) - time


def ends_in_repeated_hour(stamps: Stamps, zone: ZoneInfo | None) -> bool:
    if zone is None or not stamps.local[-1]:
        return False
    summer, winter = _both_readings(stamps.values[-1:], zone)
    return bool(summer[0] != winter[0])


def _both_readings(clock: Nanoseconds, zone: ZoneInfo) -> list[pd.DatetimeIndex]:
    local = pd.DatetimeIndex(clock.view("datetime64[ns]"))
    return [
        local.tz_localize(zone, ambiguous=np.full(len(local), dst), nonexistent="NaT")
        for dst in (True, False)
    ]


def _localize(table: Table, clock: Nanoseconds, zone: ZoneInfo, notes: Notes) -> Nanoseconds:
    summer, winter = _both_readings(clock, zone)
    if summer.hasnans and not (clock % DAY).any():  # a day whose midnight was skipped starts at one
        summer, winter = _both_readings(clock + summer.isna() * (DAY // 24), zone)
    table.refuse(
        summer.isna(),
        "time",
        f"never happened in {zone}, where the clocks skipped it. Check --timezone.",
    )
    times, second_pass = np.sort([summer.to_numpy(np.int64), winter.to_numpy(np.int64)], axis=0)

    # When the clocks go back an hour happens twice, and only the order of the rows tells which.
    repeated = np.flatnonzero(times != second_pass)
    if runs_backwards(clock):
        repeated = repeated[::-1]
    least_step = 1 if "bars" in table.columns.kinds else 0  # ticks may share a time
    nights = clock[repeated].view("datetime64[ns]").astype("datetime64[D]")
    for night in np.unique(nights):
        rows = repeated[nights == night]
        restarts = rows[1:][np.diff(times[rows]) < least_step]
        table.refuse(
            np.isin(np.arange(len(clock)), restarts[1:]),
            "time",
            f"happened twice in {zone}, and the rows' order does not show which is meant. Put the "
            "rows in time order, or give the times in UTC.",
        )
        if len(restarts) == 0:
            notes.warn(
                f"The clocks went back on {night} in {zone}, but the repeated hour appears once. "
                "It was taken as the first of the two."
            )
            continue
        later = rows[np.argmax(rows == restarts[0]) :]
        times[later] = second_pass[later]
    return np.asarray(times)


def runs_backwards(time: Nanoseconds) -> bool:
    """Some of Binance's files alternate between two stretches of time, and both run forwards."""
    steps = np.diff(time)
    return bool((steps < 0).sum() > 2 * (steps > 0).sum())
