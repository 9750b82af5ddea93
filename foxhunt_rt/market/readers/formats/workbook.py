"""Sheets from Excel's workbooks. They are laid out as freely as text, and so are read as text."""

import zipfile
from dataclasses import replace
from importlib.util import find_spec
from xml.etree.ElementTree import ParseError

import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.notes import Notes, listing
from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.formats.delimited import text_sheet
from foxhunt_rt.market.readers.sources.stored import Stored


def workbook_sheet(stored: Stored, choice: ColumnChoice | None, notes: Notes) -> Sheet:
    name = stored.name
    if not find_spec("openpyxl"):
        raise InputError(
            f"{name} is a workbook, which needs the excel extra. Install it with `pip install "
            "openpyxl`, or `pip install '.[excel]'` in a checkout."
        )
    with zipfile.ZipFile(stored.seekable()) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    limits.check_unpacked(name, size, stored.allowance)
    limits.check_whole(name, size)
    try:
        pages = pd.read_excel(
            stored.seekable(), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (KeyError, ParseError) as error:
        raise ValueError(error) from None
    filled = {str(title): cells for title, cells in pages.items() if not cells.empty}
    if len(filled) > 1:
        titles = listing([*filled], 5)
        raise InputError(f"{name} has several sheets: {titles}. Save each in its own file.")
    text = "".join(cells.to_csv(header=False, index=False) for cells in filled.values()).encode()
    return replace(text_sheet(name, lambda: [text], choice, notes), form="a workbook")
