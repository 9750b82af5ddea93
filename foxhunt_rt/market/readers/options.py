"""How the user says that bars are to be read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias
from zoneinfo import ZoneInfo

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.columns.choice import ColumnChoice, ColumnsOption
from foxhunt_rt.market.readers.columns.own import SignalColumns
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.resample import parse_bar_size

Names: TypeAlias = str | Sequence[str]


@dataclass(frozen=True)
class Options:
    """`several` says that one instrument may be settled by the others, or left out."""

    reading: Reading
    stamped_at_end: bool
    seconds: int | None
    choice: ColumnChoice
    signals: SignalColumns
    given: Mapping[str, str]  # those that say how a table is read, as text, if they were given
    several: bool = False

    @classmethod
    def of(
        cls,
        timezone: str | ZoneInfo | None,
        stamped: str,
        bar: str | None,
        date_format: str | None,
        columns: ColumnsOption | None,
        signal_columns: Names | None,
        welcome: Iterable[str] = (),
    ) -> Self:
        if stamped not in ("start", "end"):
            raise InputError(f"--stamped must be start or end, not {stamped!r}.")
        asked = [] if signal_columns is None else names_in(signal_columns, "--signal-columns")
        reading, choice = Reading.of(timezone, date_format), ColumnChoice(columns)
        given = {
            "timezone": reading.zone and reading.zone.key,
            "stamped": stamped == "end" and stamped,
            "date-format": date_format,
            "columns": str(choice),
        }
        return cls(
            given={name: value for name, value in given.items() if value},
            seconds=None if bar is None else parse_bar_size(bar),
            choice=choice,
            reading=reading,
            stamped_at_end=stamped == "end",
            signals=SignalColumns(asked, welcome),
        )


def names_in(names: Names, option: str) -> list[str]:
    """Each once, in the order given."""
    if not isinstance(names, Iterable):
        raise InputError(f"{option} takes names, like a,b or a list, and not {names!r}.")
    items = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(filter(None, (str(item).strip() for item in items))))
