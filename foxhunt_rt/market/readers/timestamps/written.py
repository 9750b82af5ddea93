"""Times as people write them: a date, and perhaps a clock and a zone."""

import re
from collections.abc import Callable
from functools import lru_cache
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foxhunt_rt.market.bars import Indices, Mask
from foxhunt_rt.market.clocks import NANOSECONDS, Nanoseconds
from foxhunt_rt.market.readers.columns.names import plain
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.market.readers.timestamps.dates import TIME_REMEDY, Calendar

_DUKASCOPY_TITLES = ("gmttime", "localtime", "utc")  # over dates like 31.01.2024

_STAMP = (
    r"^(?P<date>\d{8}|\d{1,4}[-./ ](?:\d{1,2}|[A-Z]{3,9})[-./ ]\d{1,4}|[A-Z]{3,9} \d\d?,? \d{4})"
    r"[T, ]*(?P<clock>(?:\d[\d:]*\.?)?)(?P<fraction>\d{0,9})(?P<half>(?:[- ]?[AP]M)?)"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|(?:UTC|GMT)[-+]\d)?"
    r"(?P<place>(?:[A-Z]+/[-A-Z_/]+)?)$"
)
_CLOCKS = (
    re.compile(r"(\d\d?):(\d\d)(?::(\d\d)\.?)?()(?: ?([AP])M)?"),
    re.compile(r"(\d\d)(\d\d)?(?:(\d\d)(?:\.|(\d{3}))?)?()"),
    re.compile(r"(\d\d?)()()()[- ]?([AP])M"),
)


def is_usual(cell: str) -> bool:
    parts = re.match(_STAMP, cell.upper())
    return parts is not None and _clock(parts["clock"] + parts["half"]) is not None


def written_dates(table: Table) -> list[str]:
    """The distinct ones, in the order of their first rows."""
    return list(pc.unique(_parts(table)["date"]).to_pylist())


def read_written(table: Table, calendar: Calendar) -> tuple[Nanoseconds, Mask, Nanoseconds]:
    """The times, which of them state no zone, and the others' offsets from UTC.

    Dates, clocks and zones each repeat a great deal, so only the distinct ones are parsed.
    """
    parts = _parts(table)

    def parsed(what: str, cells: pa.Array, parse: Callable[[str], int | None]) -> Nanoseconds:
        rows, spellings = _distinct(cells)
        values = list(map(parse, spellings))
        bad = np.array([value is None for value in values])
        table.refuse(bad[rows], "time", f"has no valid {what}. {TIME_REMEDY}")
        return np.asarray(np.array(values, np.int64)[rows])

    rows, dates = _distinct(parts["date"])
    day_first = plain(table.title("time")) in _DUKASCOPY_TITLES and "." in dates[0]
    days = calendar.days(dates, lambda bad, why: table.refuse(bad[rows], "time", why), day_first)
    nothing = pa.scalar("", parts["clock"].type)
    clock = parsed(
        "clock", pc.binary_join_element_wise(parts["clock"], parts["half"], nothing), _clock
    )
    fraction = pc.utf8_rpad(parts["fraction"], 9, "0").cast(pa.int64())
    offset = parsed("zone", parts["zone"], _offset)
    time = days[rows] + clock + fraction.to_numpy() - offset
    local = pc.binary_length(parts["zone"]).to_numpy() == 0
    rows, places = _distinct(parts["place"])
    for number, place in enumerate(places):
        if place:
            named = (rows == number) & local
            offset[named] = _offsets_in(place, time[named], table.only(named))
            time[named], local = time[named] - offset[named], local & ~named
    return time, local, offset


def _offsets_in(place: str, clock: Nanoseconds, table: Table) -> Nanoseconds:
    """Of times that name their zone, like US/Eastern."""
    zone = next((name for name in available_timezones() if name.upper() == place), None)
    table.refuse(np.full(len(table), zone is None), "time", f"names no time zone. {TIME_REMEDY}")
    times = pd.DatetimeIndex(clock.view("M8[ns]")).tz_localize(zone, "NaT", "NaT")
    problem = "happened twice or never, since the clocks changed. Give such times in UTC."
    table.refuse(times.isna(), "time", problem)
    return np.asarray(clock - times.to_numpy(np.int64))


def _distinct(cells: pa.Array) -> tuple[Indices, list[str]]:
    """Each row's place among the spellings, which are in the order of their first rows."""
    spellings = pc.unique(cells)
    return pc.index_in(cells, spellings).to_numpy(), spellings.to_pylist()


def _parts(table: Table) -> dict[str, pa.Array]:
    parts = pc.extract_regex(pc.ascii_upper(pa.array(table.frame["time"].array)), _STAMP)
    table.refuse(
        np.asarray(parts.is_null()),
        "time",
        "is not a date and time. Write it like 2024-01-31 14:30:00, or pass --date-format.",
    )
    return {field.name: cells for field, cells in zip(parts.type, parts.flatten(), strict=True)}


@lru_cache(maxsize=1 << 12)
def _clock(text: str) -> int | None:
    match = next(filter(None, (clock.fullmatch(text or "00") for clock in _CLOCKS)), None)
    if match is None:
        return None
    *numbers, half = match.groups("")
    hour, minute, second, millisecond = (int(part or 0) for part in numbers)
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    if half:
        hour = hour % 12 + 12 * (half == "P")
    return (3600 * hour + 60 * minute + second) * NANOSECONDS + millisecond * 1_000_000


def _offset(zone: str) -> int | None:
    digits = re.sub(r"\D", "", zone).zfill(2).ljust(4, "0")
    hours, minutes = int(digits[:2]), int(digits[2:])
    if hours > 14 or minutes > 59:
        return None
    return (-1 if "-" in zone else 1) * (3600 * hours + 60 * minutes) * NANOSECONDS
