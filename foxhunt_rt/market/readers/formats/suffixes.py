"""A file's suffix says how it is stored."""

from dataclasses import replace

from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.formats.dbn import dbn_sheet
from foxhunt_rt.market.readers.formats.delimited import text_sheet
from foxhunt_rt.market.readers.formats.frames import feather_sheet, parquet_sheet
from foxhunt_rt.market.readers.formats.json_rows import json_lines_sheet, json_sheet
from foxhunt_rt.market.readers.formats.workbook import workbook_sheet
from foxhunt_rt.market.readers.sources.stored import Stored, reading, suffix_of
from foxhunt_rt.market.readers.too_few import EmptyFileError


def file_sheet(stored: Stored, choice: ColumnChoice | None, notes: Notes) -> Sheet:
    """With no `choice` it is a table of the user's own, whose titles may be any."""
    if stored.size == 0:
        raise EmptyFileError(f"{stored.name} is empty. Export or download it again.")
    with reading(stored.name):
        match suffix_of(stored.name):
            case ".parquet" | ".pq":
                return parquet_sheet(stored)
            case ".feather" | ".arrow":
                return feather_sheet(stored)
            case ".json":
                return json_sheet(stored)
            case ".jsonl" | ".ndjson":
                return json_lines_sheet(stored)
            case ".xlsx":
                return workbook_sheet(stored, choice, notes)
            case ".dbn":
                return dbn_sheet(stored, notes)
        return replace(text_sheet(stored.name, stored.blocks, choice, notes), size=stored.size)
