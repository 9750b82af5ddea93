"""A day or an instant in ISO 8601, as settings and options give it."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

# By itself, `fromisoformat` would take the offset's sign for a T, and the offset for a time of day.
_BARE_DAY = re.compile(r"(\d{4}-?(?:\d\d-?\d\d|W\d\d(?:-?\d)?)) ?(Z|[-+]\d\d(?::?\d\d)?)?")


@dataclass(frozen=True)
class Moment:
    clock: datetime  # as it was written, with no zone
    offset: timedelta  # of that clock from UTC
    is_day: bool

    @classmethod
    def of(cls, written: object) -> Self:
        """A date or a time of any library, or of TOML, prints as ISO 8601.

        Raises:
            ValueError: This does not.
        """
        text = str(written).strip()
        day = _BARE_DAY.fullmatch(text)
        time = datetime.fromisoformat(day.expand(r"\1T00:00\2") if day else text)
        return cls(time.replace(tzinfo=None), time.utcoffset() or timedelta(), bool(day))
