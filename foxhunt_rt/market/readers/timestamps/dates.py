"""Dates in text, and the one order of day, month and year in which a file writes them."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Mask
from foxhunt_rt.market.clocks import DAY, Nanoseconds
from foxhunt_rt.market.readers.too_few import AmbiguousDatesError

YEARS = range(1700, 2250)  # within what nanoseconds can count
TIME_REMEDY = "Write times like 2024-01-31 14:30:00, or delete the row."

_NO_DAY = np.iinfo(np.int64).min  # as a time, NaT
_YEAR_FIRST = ("%Y %m %d", "%Y%m%d")
_DAY_FIRST = "%d %m %Y"
_FORMATS = (
    *_YEAR_FIRST,
    *(_DAY_FIRST, "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y"),
)
_TOKENS = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DD": "%d"}
_TOKENS |= {"M": "%m", "D": "%d"}

Refuse = Callable[[Mask, str], None]  # given some dates and their problem, raises if there are any


class DateFormat:
    """`--date-format`, in strftime's codes or as DD/MM/YYYY."""

    def __init__(self, text: str) -> None:
        self.used = False
        self.codes = text = str(text).strip()
        if "%" not in text:
            date = re.sub(r"[ T]+H.*", "", text.upper())
            self.codes = re.sub("Y+|M+|D+", lambda run: _TOKENS.get(run[0], "%?"), date)
        sample = datetime(2013, 11, 1)
        try:
            valid = datetime.strptime(sample.astimezone().strftime(self.codes), self.codes)
        except (ValueError, re.error):
            valid = datetime.min
        if valid.date() != sample.date():
            raise InputError(
                f"--date-format {text[:60]!r} is not the format of a date. Write it like "
                "%d/%m/%Y or MM/DD/YYYY."
            )
        fields = re.findall("%[dmbBYy]", self.codes)
        self.orders = (" ".join(fields), "".join(fields))

    def fits(self, cell: str) -> bool:
        return _date(cell, self.codes) is not None


class Calendar:
    """Reads one file's dates, a chunk at a time.

    `survey` gives the distinct dates of the whole file in order, if one chunk cannot settle them.
    `clock_digits` is the length of the file's longest time of day, if those are plain numbers.
    `likely` are the formats of other files, which settle what this one leaves in doubt.
    """

    def __init__(
        self,
        given: DateFormat | None,
        survey: Callable[[], Sequence[str]] | None = None,
        clock_digits: int = 0,
        likely: Sequence[str] = (),
    ) -> None:
        self.given = given
        self.clock_digits = clock_digits
        self._survey = survey
        self._formats: Sequence[str] = _FORMATS
        self._likely = likely

    @property
    def shown(self) -> str | None:
        """The one format that fits the file, if it has come to that."""
        return self._formats[0] if len(self._formats) == 1 else None

    def days(self, dates: Sequence[str], refuse: Refuse, day_first: bool) -> Nanoseconds:
        """`dates` are distinct, in the order of their first rows. `day_first` settles a tie."""
        if self.given and self._formats is _FORMATS:
            self._follow(self.given, dates[0])
        readings = _readings(dates, self._formats)
        failures = min(map(np.isnat, readings.values()), key=np.count_nonzero)
        like = f"as {self.given.codes}" if self.given and self.given.used else "like the others"
        refuse(failures, f"is not a date written {like}. Correct the row, or --date-format.")

        self._formats = _complete(readings)
        if _disputed(readings, self._formats).any():
            everything = _readings(self._survey(), self._formats) if self._survey else readings
            whole = _complete(everything) or self._formats
            # Files run forwards or backwards in time. A reading that jumps about is the wrong one.
            steady = [form for form in whole if _is_steady(everything[form])]
            self._formats = steady or whole
            if day_first and _DAY_FIRST in self._formats:
                self._formats = [_DAY_FIRST]
            self._formats = [
                form for form in self._formats if form in self._likely
            ] or self._formats
            try:
                refuse(
                    _disputed(readings, self._formats),
                    "is ambiguous: no date in the file shows whether the day or the month comes "
                    f"first. Pass --date-format {' or '.join(map(_as_option, self._formats))}.",
                )
            except InputError as error:
                raise AmbiguousDatesError(str(error)) from None
        return readings[self._formats[0]].view(np.int64)

    def _follow(self, given: DateFormat, first: str) -> None:
        """A year that comes first needs no format, so such files can be mixed with others."""

        def fitting(formats: Sequence[str]) -> list[str]:
            return [form for form in formats if _date(_spaced(first), form)]

        self._formats = fitting(given.orders) or fitting(_YEAR_FIRST) or given.orders
        given.used |= self._formats[0] in given.orders


_Readings = dict[str, NDArray[np.datetime64]]  # by format, with NaT where it does not fit


def _readings(dates: Sequence[str], formats: Sequence[str]) -> _Readings:
    year_first = dates[0][:4].isdecimal()
    plausible = (
        form for form in formats if form.startswith("%Y") or not year_first or " " not in form
    )
    possible = [form for form in plausible if _day(dates[0], form) != _NO_DAY] or formats[:1]
    return {
        form: np.array([_day(date, form) for date in dates]).view("M8[ns]") for form in possible
    }


@lru_cache(maxsize=1 << 15)  # instruments share their dates
def _day(text: str, form: str) -> int:
    date = _date(_spaced(text), form)
    return (date - datetime(1970, 1, 1)).days * DAY if date else _NO_DAY


def _complete(readings: _Readings) -> list[str]:
    return [form for form, days in readings.items() if not np.isnat(days).any()]


def _disputed(readings: _Readings, formats: Sequence[str]) -> Mask:
    return np.asarray(np.any([readings[form] != readings[formats[0]] for form in formats], axis=0))


def _is_steady(days: NDArray[np.datetime64]) -> bool:
    return len(set(days[1:] > days[:-1])) < 2


def _spaced(date: str) -> str:
    return re.sub(r"[-./, ]+", " ", date)


def _as_option(form: str) -> str:
    return form.replace(" ", "/")


def _date(text: str, form: str) -> datetime | None:
    try:
        date = datetime.strptime(text, form)
    except ValueError:
        return None
    if "%y" in form and date.year > datetime.now().year + 1:
        date = date.replace(year=date.year - 100)
    return date if date.year in YEARS else None
