"""Longer bars from shorter ones."""

import re
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars, Floats, Mask, rows_of
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.timetable import BarClock, Timetable

_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONGEST = 53 * _UNIT_SECONDS["w"]


def parse_bar_size(text: str) -> int:
    seconds = parse_duration(text) or 0
    if not 0 < seconds <= _LONGEST:
        raise InputError(f"--bar {text!r} is not a bar size. Write it like 30s, 15m, 4h, 1d or 1w.")
    return seconds


def parse_duration(text: str) -> int | None:
    """Seconds in a length like "15m". A capital M is refused, since to some it means months."""
    match = re.fullmatch(r"([0-9]{1,9}) ?(s|min|m|[hdwHDW])", str(text).strip())
    return int(match[1]) * _UNIT_SECONDS[match[2].lower()] if match else None


def duration(seconds: int) -> str:
    """As an option takes it."""
    unit = next((unit for unit in "dhm" if seconds and not seconds % _UNIT_SECONDS[unit]), "s")
    return f"{seconds // _UNIT_SECONDS[unit]}{unit}"


def resample(bars: Bars, seconds: int, zone: ZoneInfo | None, clock: BarClock) -> Bars:
    """`zone` is the likeliest for any session that the bars show."""
    if seconds == bars.bar_seconds:
        return bars
    if seconds % bars.bar_seconds:
        raise InputError(
            f"{bars.source} has {bars.bar_seconds}-second bars, which cannot make {seconds}-second "
            "ones. Choose a --bar that is a whole multiple of the data's."
        )
    time, shorter = bars.time.view(np.int64), bars.bar_seconds
    timetable = clock.timetable(seconds, time, shorter, zone or likeliest_zone(bars))
    if not (held := timetable.holds(time)).all():
        bars, time = _only(bars, held), time[held]
    (left,) = timetable.left(time[-1:]) - shorter * NANOSECONDS
    straddle = timetable.times(time) != timetable.times(time + shorter * NANOSECONDS - 1)
    cautions = {
        f"Some bars straddle the boundaries of the {seconds}-second bars, and were counted where "
        "they start.": straddle.any(),
        f"The data ends partway through its last {seconds}-second bar.": left > 0,
    }
    warnings = (*timetable.about(time), *(text for text, applies in cautions.items() if applies))
    return replace(combined(bars, timetable), warnings=(*bars.warnings, *warnings))


def out_of_session(source: str) -> InputError:
    return InputError(
        f"Nothing in {source} lies inside the session. Check its hours and zone, and --timezone."
    )


def _only(bars: Bars, kept: Mask) -> Bars:
    """The adjustment of a bar that goes passes to the next one that stays."""
    if not len(rows := np.flatnonzero(kept)):
        raise out_of_session(bars.source)
    gaps = np.add.reduceat(bars.adjustment[: rows[-1] + 1], np.append(0, rows[:-1] + 1))
    return replace(rows_of(bars, rows), adjustment=gaps)


def likeliest_zone(bars: Bars) -> ZoneInfo | None:
    name = dict(bars.origin.options).get("timezone", bars.origin.zone)
    return ZoneInfo(name) if name else None


def combined(bars: Bars, timetable: Timetable) -> Bars:
    """Each new bar holds the bars that start within it, and exists only if there are some."""
    times = timetable.times(bars.time.view(np.int64))
    firsts = np.append(0, np.flatnonzero(np.diff(times)) + 1)
    lasts = np.append(firsts[1:], len(bars)) - 1

    # A bar that spans a futures roll is priced in the contract that it ends on.
    rolled = np.cumsum(bars.adjustment)
    to_last = np.repeat(rolled[lasts], lasts - firsts + 1) - rolled

    def total(values: Floats | None) -> Any:
        return None if values is None else np.add.reduceat(values, firsts)

    # The book is that of the last quote, and a bar without quotes has only zeros.
    book = [cells for cells in (bars.quoted_spread, bars.queue_imbalance) if cells is not None]
    quoted = np.arange(len(bars)) * np.any(book, axis=0)
    last_quoted = np.maximum(np.maximum.reduceat(quoted, firsts), firsts)

    def last(values: Floats | None) -> Any:
        return None if values is None else values[last_quoted]

    last_part = int(bars.time.view(np.int64)[-1]), bars.bar_seconds
    lead = timetable.lead_seconds(times[firsts])
    return replace(
        bars,
        time=times[firsts].view("datetime64[ns]"),
        open=(bars.open + to_last)[firsts],
        high=np.maximum.reduceat(bars.high + to_last, firsts),
        low=np.minimum.reduceat(bars.low + to_last, firsts),
        close=bars.close[lasts],
        volume=total(bars.volume),
        adjustment=total(bars.adjustment),
        taker_buy_volume=total(bars.taker_buy_volume),
        order_flow_imbalance=total(bars.order_flow_imbalance),
        quoted_spread=last(bars.quoted_spread),
        queue_imbalance=last(bars.queue_imbalance),
        signals={name: values[lasts] for name, values in bars.signals.items()},
        lead_seconds=lead if bars.lead_seconds is None else bars.lead_seconds[firsts],
        payout_factor=None if bars.payout_factor is None else bars.payout_factor[lasts],
        bar_seconds=timetable.seconds,
        origin=replace(bars.origin, timetable=timetable, last_part=last_part),
    )
