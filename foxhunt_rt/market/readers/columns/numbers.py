"""Cells to floats, however a vendor or a spreadsheet has dressed them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foxhunt_rt.market.bars import PRICES, Floats, Mask
from foxhunt_rt.market.readers.columns.names import SIGNAL, TARGET
from foxhunt_rt.market.readers.columns.table import Table, trimmed

ROUNDING = 1e-6  # as a share of a number that has been through float32

_LARGEST = 1e100  # sums and squares of such numbers are still finite
_LARGEST_SIGNAL = 1e30

_PRICES = (*PRICES, "price", "bid", "ask")
_SIZES = ("size", "bid_size", "ask_size")
_NO_PRICE, _NO_SIZE = float(2**63 - 1), float(2**32 - 1)
_LEAST_FIXED_POINT = 1e6

_BLANKS = ("", "-", "--", "NAN", "NA", "N/A", "#N/A", "NULL", "NONE", "<NA>")
# Among the user's own numbers a condition is 1 or 0, and FRED writes a blank as a point.
_OWN_WORDS = {"TRUE": "1", "FALSE": "0", ".": ""}
_EXPONENTS = {"K": "E3", "M": "E6", "B": "E9"}
_CURRENCY = "^([-+]?)[$€£¥₹] ?| ?[$€£¥₹]$"
_BRACKETED = r"^([$€£¥₹]?) ?\((.+)\)$"  # as accountants write a negative
_MINUS = "^[\u2212\u2013]"
_THOUSANDS_MARKS = " '\u2019\u00a0\u202f"  # apostrophes and spaces, which no locale uses otherwise
_GROUPING = {".": ",", ",": "."}  # each decimal mark, and the thousands mark that goes with it


def read_numbers(table: Table, roles: Iterable[str]) -> dict[str, Floats]:
    """Those of the columns that the table has, with NaN for a blank. They share a decimal mark."""
    numbers = _read(table, [role for role in roles if role in table])
    for role, cells in numbers.items():
        problem = "is infinite or too large. Correct or delete the row."
        largest = _LARGEST_SIGNAL if role.startswith(SIGNAL) else _LARGEST
        table.refuse(np.abs(cells) > largest, role, problem)
    if table.columns.databento:
        _decode_databento(table, numbers)
    return numbers


def hold_numbers(frame: pd.DataFrame) -> Mask:
    """For each column, whether most cells that are not blank are numbers of the user's own."""
    kinds = np.array([dtype.kind for dtype in frame.dtypes])
    numeric = np.isin(kinds, list("iufb"))
    if len(worded := np.flatnonzero(kinds == "O")):
        cells = pd.Series(frame.iloc[:, worded].to_numpy(object).ravel(), dtype=object)
        text = _undress(pd.Series(pd.arrays.ArrowStringArray(trimmed(cells))), own=True)
        filled, *misfits = (
            np.reshape(rows, (len(frame), len(worded))).sum(axis=0)
            for rows in (np.asarray(text != "", bool), *(_misfits(text, m) for m in _GROUPING))
        )
        numeric[worded] = 2 * np.min(misfits, axis=0) <= filled
    return numeric


def _decode_databento(table: Table, numbers: dict[str, Floats]) -> None:
    """A type's largest number means none. Unless decimals were asked for, prices are billionths."""
    for role in numbers.keys() & _SIZES:
        numbers[role][numbers[role] == _NO_SIZE] = np.nan
    if table.sheet.form == "DBN":  # which the decoder has written in decimals
        return
    prices = [cells for role, cells in numbers.items() if role in _PRICES]
    for cells in prices:
        cells[cells >= _NO_PRICE] = np.nan
    known = np.abs(np.nan_to_num(prices))
    if known.max(initial=0) >= _LEAST_FIXED_POINT and not (known % 1).any():
        for cells in prices:
            cells /= 1e9


def _read(table: Table, columns: list[str]) -> dict[str, Floats]:
    typed, strings = {}, {}
    for column in columns:
        if (cells := table.frame[column]).dtype.kind in "iuf":
            typed[column] = cells.to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            strings[column] = trimmed(cells)
    comma_shown = _has_comma_percentages(table)
    if not comma_shown:
        with suppress(ValueError):
            return typed | {column: _to_floats(text) for column, text in strings.items()}

    texts = {
        role: _undress(table.text(role), role.startswith((SIGNAL, TARGET))) for role in strings
    }
    decimal = _decimal_mark(table, texts, comma_shown)
    for column, text in texts.items():
        text = text.str.replace(f"[{_GROUPING[decimal]}{_THOUSANDS_MARKS}]", "", regex=True)
        for mark, plain in {decimal: ".", **_EXPONENTS}.items():
            text = text.str.replace(mark, plain, regex=False)
        typed[column] = _to_floats(pa.array(text))
    return typed


def _to_floats(text: pa.Array | pa.ChunkedArray) -> Floats:
    if (blank := pc.binary_length(text).to_numpy() == 0).any():
        text = pc.if_else(blank, None, text)
    # Arrow rounds correctly, so a number reads the same from text as from Parquet.
    return np.array(text.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _undress(text: pd.Series[str], own: bool) -> pd.Series[str]:
    text = text.str.upper().str.replace(_MINUS, "-", regex=True)
    text = text.str.replace(_BRACKETED, r"-\1\2", regex=True)
    text = text.str.replace(_CURRENCY, r"\1", regex=True)
    if own:
        text = text.replace(_OWN_WORDS).str.replace("[ \u00a0]?%$", "E-2", regex=True)
    return text.mask(text.isin(_BLANKS), "")


def _misfits(text: pd.Series[str], decimal: str) -> Mask:
    """The cells that are not numbers if `decimal` is the decimal mark."""
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{_GROUPING[decimal]}{_THOUSANDS_MARKS}][0-9]{{3}})+"
    point = re.escape(decimal)
    number = f"[-+]?(({whole})({point}[0-9]*)?|{point}[0-9]+)(E[-+]?[0-9]+|[KMB])?"
    return np.asarray(~text.str.fullmatch(f"({number})?"), np.bool_)


def _has_comma_percentages(table: Table) -> bool:
    """Investing writes an index at 133748 as 133.748, and only a change of 0,90% shows it."""
    return "percent" in table and bool(table.text("percent").str.contains(r",\d\d%").any())


def _decimal_mark(table: Table, texts: dict[str, pd.Series[str]], comma_shown: bool) -> str:
    """The mark under which every cell is a number. Refuses a table that leaves it in doubt."""
    misfits = {
        mark: {column: _misfits(text, mark) for column, text in texts.items()} for mark in _GROUPING
    }
    counts = {mark: sum(map(np.count_nonzero, misfits[mark].values())) for mark in _GROUPING}
    decimal = min(counts, key=counts.__getitem__)
    for column, rows in misfits[decimal].items():
        table.refuse(
            rows,
            column,
            f"is not a number written like the others (1234{decimal}5). Correct or delete the row.",
        )
    if not any(counts.values()):
        if comma_shown:
            return ","
        for column, text in texts.items():
            table.refuse(
                text.str.contains(",", regex=False).to_numpy(bool),
                column,
                "could have a decimal comma or a thousands comma, and no other cell shows which. "
                "Save the file with decimal points and no thousands marks.",
            )
    return decimal
