"""Local clock times to UTC, through both of the year's clock changes."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.table import Table
from foxhunt_rt.market.readers.times import Nanoseconds, Stamps


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f"--timezone {name!r} is not a time zone. Give a name like UTC, America/New_York or "
            "Europe/Athens."
        ) from error


def to_utc(
    table: Table, column: str, stamps: Stamps, zone: ZoneInfo | None, warnings: list[str]
) -> Nanoseconds:
    """The stamps in UTC, with the local ones read in `zone`."""
    if not stamps.local.any():
        if zone is not None and zone.key != "UTC":
            warnings.append(f"--timezone {zone} was not used for times that state their own zone.")
        return stamps.values
    if zone is None:
        warnings.append(
            "Times with no time zone were taken as UTC. If they are not, pass --timezone."
        )
        return stamps.values
    times = stamps.values.copy()
    clock = pd.DatetimeIndex(times[stamps.local].view("datetime64[ns]"))
    times[stamps.local] = _localize(table.only(stamps.local), column, clock, zone, warnings)
    return times


def _localize(
    table: Table, column: str, clock: pd.DatetimeIndex, zone: ZoneInfo, warnings: list[str]
) -> Nanoseconds:
    summer, winter = (
        clock.tz_localize(zone, ambiguous=np.full(len(clock), dst), nonexistent="NaT")
        for dst in (True, False)
    )
    table.refuse(
        summer.isna(),
        column,
        f"never happened in {zone}, where the clocks skipped it. Check --timezone.",
    )
    times, second_pass = np.sort([summer.to_numpy(np.int64), winter.to_numpy(np.int64)], axis=0)

    # When the clocks go back an hour happens twice, and only the order of the rows tells which.
    repeated = np.flatnonzero(times != second_pass)
    if clock[0] > clock[-1]:
        repeated = repeated[::-1]
    nights = clock[repeated].normalize()
    for night in nights.unique():
        rows = repeated[nights == night]
        restarts = rows[1:][np.diff(times[rows]) <= 0]
        table.refuse(
            np.isin(np.arange(len(clock)), restarts[1:]),
            column,
            f"happened twice in {zone}, and the rows' order does not show which is meant. Put the "
            "rows in time order, or give the times in UTC.",
        )
        if len(restarts) == 0:
            warnings.append(
                f"The clocks went back on {night:%Y-%m-%d} in {zone}, but the repeated hour "
                "appears once. It was taken as the first of the two."
            )
            continue
        later = rows[np.argmax(rows == restarts[0]) :]
        times[later] = second_pass[later]
    return np.asarray(times)
