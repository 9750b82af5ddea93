"""What reading assumed and repaired, gathered over all files and chunks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foxhunt_rt.market.bars import Bars, Mask, Origin, rolls_in

Place = Callable[[int], str]  # says where a position in some array came from

# What is left of a warning without its numbers, times, names and paths.
_WORD = re.compile(r"(?<!\S)[a-z_-]+(?=[,.:;]?(?:\s|$))")
_PARTICULARS = re.compile(r"first at .*| and [\d,]+ more|'.*'")


class Notes:
    """Each thing is said once, however many files or rows it applies to."""

    def __init__(self) -> None:
        self._warnings: list[str] = []
        self._layouts: list[str] = []
        self._unused: list[str] = []
        self._inherited: list[Origin] = []
        self._counts: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        return _once([*self._warnings, *self._repairs])

    @property
    def _repairs(self) -> list[str]:
        return [
            f"{what}: {count:,}, first at {self._first_places[what]}."
            for what, count in self._counts.items()
        ]

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)

    def layout(self, description: str) -> None:
        self._layouts.append(description)

    def unused(self, titles: Iterable[str]) -> None:
        self._unused += titles

    def share_layouts(self, other: "Notes") -> None:
        """Take what `other` knows of the columns of tables that hold several instruments."""
        self._layouts = [*_once([*self._layouts, *other._layouts])]
        self._unused = [*_once([*self._unused, *other._unused])]

    def repaired(self, what: str, rows: Mask, place: Place) -> None:
        if rows.any():
            self._counts[what] += int(np.count_nonzero(rows))
            self._first_places.setdefault(what, place(int(rows.argmax())))

    def inherit(self, bars: Bars) -> None:
        self._warnings += bars.warnings
        self._layouts += bars.origin.layouts
        self._unused += bars.origin.unused
        self._inherited.append(bars.origin)

    def attach(self, bars: Bars, name: str, given: Mapping[str, str]) -> Bars:
        origins = [bars.origin, *self._inherited]
        repairs = [repair for origin in origins for repair in origin.repairs] + self._repairs
        options = {key: value for origin in origins for key, value in origin.options} | {**given}
        latest: dict[str, Any] = {
            key: next(filter(None, (getattr(origin, key) for origin in origins)), None)
            for key in ("zone", "timetable", "last_part")
        }
        origin = Origin(
            layouts=_once(self._layouts),
            repairs=_once(repairs),
            symbols=tuple(sorted({pair for origin in origins for pair in origin.symbols})),
            signed_by_trades=any(origin.signed_by_trades for origin in origins),
            name=name,
            unused=_once(self._unused),
            rolls=rolls_in(bars.time.view(np.int64), bars.adjustment),
            options=tuple(options.items()),
            last_levels=bars.origin.last_levels,
            **latest,
        )
        warnings = _once([*self._warnings, *repairs, *bars.warnings])
        return replace(bars, warnings=warnings, origin=origin)


def grouped(warnings: Mapping[str, Sequence[str]], shared: Sequence[str] = ()) -> list[str]:
    """Each kind of warning once, after the instruments that have it. `shared` are of them all."""
    if len(warnings) == 1:
        return list(_once([*shared, *(text for own in warnings.values() for text in own)]))
    kinds: dict[tuple[bool, str], list[tuple[str, str]]] = {}
    for name, own in [("", shared), *warnings.items()]:
        for text in own:
            words = _WORD.findall(_PARTICULARS.sub("", text))
            kinds.setdefault((not name, " ".join(words) or text), []).append((name, text))

    def said(pairs: Sequence[tuple[str, str]]) -> str:
        names, texts = (_once(each) for each in zip(*pairs, strict=True))
        if not names[0]:
            return texts[0] + (f" There are {len(texts) - 1:,} more like it." if texts[1:] else "")
        if len(texts) > 1 and len(names) > 1:
            return f"{names[0]}: {texts[0]} The like holds for {listing(names[1:], 5)}."
        whose = "" if len(names) == len(warnings) else f"{listing(names, 5)}: "
        return whose + " ".join(texts[:3])

    return list(_once([said(pairs) for pairs in kinds.values()]))


def listing(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + rest


def utc(nanoseconds: int | np.integer) -> str:
    return f"{np.datetime64(int(nanoseconds), 'ns').astype('M8[s]')} UTC"


def _once(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
