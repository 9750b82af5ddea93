"""A user's own numbers by time and symbol, which signals and targets both are."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.market.bars import Floats, Indices
from foxhunt_rt.market.clocks import Nanoseconds
from foxhunt_rt.market.notes import Notes, utc
from foxhunt_rt.market.readers.columns.roles import Columns, is_unnamed
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import rows_by_contract
from foxhunt_rt.market.readers.formats.frames import frame_sheet
from foxhunt_rt.market.readers.formats.header import NoHeaderError
from foxhunt_rt.market.readers.formats.suffixes import file_sheet
from foxhunt_rt.market.readers.sources.files import Files

OwnSource: TypeAlias = str | os.PathLike[str] | pd.Series | pd.DataFrame


class Stamped(NamedTuple):
    """In time order, each time once, and with no NaN."""

    time: Nanoseconds
    values: Floats


def stamped(time: Nanoseconds, values: Floats, whose: str) -> Stamped:
    """`whose` begins an error, like "a.csv has different targets"."""
    if (blank := np.isnan(values)).any():
        time, values = time[~blank], values[~blank]
    if (time[1:] > time[:-1]).all():
        return Stamped(time, values)
    order = time.argsort(kind="stable")
    time, values = time[order], values[order]
    is_new = np.append(True, np.diff(time) > 0)
    if (clash := ~is_new[1:] & (np.diff(values) != 0)).any():
        raise InputError(
            f"{whose} for {utc(time[clash.argmax()])}. Delete one or, if they are for different "
            "instruments, say which in a symbol column."
        )
    return Stamped(time[is_new], values[is_new])


def united(parts: Sequence[Stamped], whose: str) -> Stamped:
    if len(parts) == 1:
        return parts[0]
    time, values = map(np.concatenate, zip(*parts, strict=True))
    return stamped(time, values, whose)


def rows_by_symbol(places: Indices, symbols: Sequence[str]) -> Mapping[str, Indices | slice]:
    if len(symbols) == 1:
        return {symbols[0]: slice(None)}
    return {symbols[at]: rows for at, rows in rows_by_contract(places).items()}


def own_sheets(source: object, what: str, notes: Notes) -> Iterator[Sheet]:
    """Those of a DataFrame or a path. `what` is "target" or "signal"."""
    if isinstance(source, pd.DataFrame):
        yield frame_sheet(f"the table of {what}s", _with_named_levels(source, what))
        return
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"{what.title()}s must be a Series by time, a DataFrame or a path, not "
            f"{type(source).__name__}."
        )
    for stored in Files(notes).under(user_path(source, f"{what}s")):
        try:
            yield file_sheet(stored, None, notes)
        except NoHeaderError:
            raise InputError(
                f"{stored.name} needs a header that names its time and {what} columns."
            ) from None


def other_columns(sheet: Sheet, columns: Columns) -> list[int]:
    """All but the time, the symbol and a saved count of the rows."""
    return [
        at
        for at, title in enumerate(sheet.titles)
        if at not in columns.positions.values()
        and not (is_unnamed(title) or title in ("index", "time index"))
    ]


def is_by_time(frame: pd.DataFrame) -> bool:
    return any(_time_levels(frame))


def _time_levels(frame: pd.DataFrame) -> list[bool]:
    levels = map(frame.index.get_level_values, range(frame.index.nlevels))
    return [level.inferred_type in ("datetime64", "datetime", "date") for level in levels]


def _with_named_levels(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    index = frame.index
    dtypes = [*(index.dtypes if isinstance(index, pd.MultiIndex) else [index.dtype]), *frame.dtypes]
    if any(isinstance(dtype, pd.PeriodDtype) for dtype in dtypes):
        stamp = "the start of the last bar that it was worked out from"
        raise InputError(
            f"The {what}s are by periods, which do not say when each was known. Stamp each with "
            f"{stamp if what == 'target' else 'the time at which it became known'}."
        )
    if not any(are_times := _time_levels(frame)):
        return frame
    return frame.rename_axis(["time" if is_time else "symbol" for is_time in are_times])
