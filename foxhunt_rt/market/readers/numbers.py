"""Cells to floats, however a vendor or a spreadsheet has dressed them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.readers.table import Mask, Table

_BLANKS = ("", "-", "NAN", "NA", "N/A", "#N/A", "NULL", "NONE")
_EXPONENTS = {"K": "E3", "M": "E6", "B": "E9"}
_CURRENCY = "^[$€£¥] ?| ?[$€£¥]$"
_THOUSANDS_MARKS = " '\u2019\u00a0\u202f"  # apostrophes and spaces, which no locale uses otherwise
_GROUPING = {".": ",", ",": "."}  # each decimal mark, and the thousands mark that goes with it


def read_numbers(table: Table, columns: Iterable[str]) -> dict[str, Floats]:
    """The columns as floats, with NaN for a blank. They share one decimal mark."""
    columns = list(columns)
    typed = {
        column: table.frame[column].to_numpy(np.float64, na_value=np.nan, copy=True)
        for column in columns
        if table.frame[column].dtype.kind in "iuf"
    }
    texts = {column: table.text(column) for column in columns if column not in typed}
    with suppress(ValueError):
        return typed | {column: _to_floats(text) for column, text in texts.items()}

    texts = {column: _undress(text) for column, text in texts.items()}
    decimal = _decimal_mark(table, texts)
    for column, text in texts.items():
        text = text.str.replace(f"[{_GROUPING[decimal]}{_THOUSANDS_MARKS}]", "", regex=True)
        for mark, plain in {decimal: ".", **_EXPONENTS}.items():
            text = text.str.replace(mark, plain, regex=False)
        typed[column] = _to_floats(text.mask(text == "", "nan"))
    return typed


def _to_floats(text: pd.Series[str]) -> Floats:
    # Arrow rounds correctly, so a number reads the same from text as from Parquet.
    return np.array(text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def _undress(text: pd.Series[str]) -> pd.Series[str]:
    text = text.str.upper().str.replace(_CURRENCY, "", regex=True)
    return text.mask(text.isin(_BLANKS), "")


def _misfits(text: pd.Series[str], decimal: str) -> Mask:
    """The cells that are not numbers if `decimal` is the decimal mark."""
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{_GROUPING[decimal]}{_THOUSANDS_MARKS}][0-9]{{3}})+"
    point = re.escape(decimal)
    number = f"[-+]?(({whole})({point}[0-9]*)?|{point}[0-9]+)(E[-+]?[0-9]+|[KMB])?"
    return np.asarray(~text.str.fullmatch(f"({number})?"), np.bool_)


def _decimal_mark(table: Table, texts: dict[str, pd.Series[str]]) -> str:
    """The mark under which every cell is a number. Refuses a table that has none, or two."""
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
        for column, text in texts.items():
            table.refuse(
                text.str.contains(",", regex=False).to_numpy(bool),
                column,
                "could have a decimal comma or a thousands comma, and no other cell shows which. "
                "Save the file with decimal points and no thousands marks.",
            )
    return decimal
