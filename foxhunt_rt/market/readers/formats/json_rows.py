"""Sheets from JSON, as programs store it and exchanges send it, and from JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.columns.layouts import headerless_layout
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.formats.frames import frame_sheet
from foxhunt_rt.market.readers.sources.stored import FORMATS, Stored

_TITLE_KEYS = ("columns", "column_names", "fields")  # of a list beside the rows


def json_sheet(stored: Stored) -> Sheet:
    return _sheet(stored.name, json.load(stored.whole()))


def json_lines_sheet(stored: Stored) -> Sheet:
    rows = []
    for number, line in enumerate(stored.whole(), 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"{stored.name}, line {number} is not JSON ({error.msg}). Repair or delete it."
            ) from None
    return _sheet(stored.name, rows)


def _sheet(name: str, content: Any) -> Sheet:
    found = list(_lists_of_rows(content, {}, ""))
    if not found:
        raise InputError(f"{name} is JSON, but holds no list of rows. Save it as {FORMATS}.")
    if len(found) > 1:
        paths = listing([path for path, _, _ in found], 5)
        raise InputError(f"{name} has several lists of rows: {paths}. Save each in its own file.")
    ((_, holder, rows),) = found
    limits.check_columns(name, max(map(len, rows)))
    frame, layout = pd.DataFrame(rows), None
    if isinstance(rows[0], list):
        given = (holder[key] for key in _TITLE_KEYS if isinstance(holder.get(key), list))
        titles: list[object] = next(given, [])
        if not titles:
            layout = headerless_layout(["" if cell is None else str(cell) for cell in rows[0]])
        frame = frame.rename(columns=dict(enumerate(layout.titles if layout else map(str, titles))))
    return replace(frame_sheet(name, frame), form="JSON", layout=layout)


def _lists_of_rows(
    value: Any, holder: dict[str, Any], path: str
) -> Iterator[tuple[str, dict[str, Any], list[Any]]]:
    """Each with its path of keys, and the object that holds it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lists_of_rows(inner, value, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and {type(row) for row in value} in ({list}, {dict}):
        yield path, holder, value
