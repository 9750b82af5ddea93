"""Whose bars a file holds, as far as its path says."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path, PurePath

from foxhunt_rt.market.readers.sources.stored import stem_of

UNNAMED = "data"

Parts = tuple[str, ...]  # of a path below some folder, through any archives

_YEAR = r"(19|20)\d\d"
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
    "oct(ober)?|nov(ember)?|dec(ember)?"
)
_PIECE = (
    rf"{_YEAR}([-_.]?(0[1-9]|1[0-2])([-_.]?[0-3]\d([-_T]\d\d)?)?)?|({_MONTH}|q[1-4])({_YEAR})?|"
    r"(part|chunk)[-_]?\d+"
)
_PERIOD = re.compile(rf"((^|[-_. ])({_PIECE}))+$|^\d\d?$", re.IGNORECASE)
_CONTENT = re.compile(r"[-_](\d+(s|m|min|h|d|w|mo)|(agg)?trades|bookticker|quotes)$", re.IGNORECASE)
_PARTITION = re.compile(r"^[a-z_]+=")  # as in symbol=AAPL


def name_of(path: Path) -> str:
    """Of a file or a folder that holds one instrument."""
    whole = path.absolute()
    return (whole.name if whole.is_dir() else stem_of(whole.name)) or UNNAMED


def undated_stem(file: Path) -> str:
    """What the files of all its periods have in common."""
    return _undated(stem_of(file.name)) or name_of(file.parent)


def instrument_names(files: Sequence[tuple[Path, str]]) -> list[str]:
    """For each file, given as the folder that it was found from and its own path."""
    below = [(folder, PurePath(name).parts[len(folder.parts) :]) for folder, name in files]
    folders: dict[Path, list[Parts]] = {}
    for folder, parts in below:
        folders.setdefault(folder, []).append(parts)
    names = {folder: _names(paths, name_of(folder)) for folder, paths in folders.items()}

    # AAPL/bars.csv and MSFT/bars.csv are told apart by their folders, unlike 2023/ES.csv.
    lone = {folder: own.pop() for folder in names if len(own := {*names[folder].values()}) == 1}
    counts = Counter(lone.values())
    clashing = [folder for folder, name in lone.items() if counts[name] > 1]
    for folder, name in zip(clashing, _without_periods([*map(name_of, clashing)]), strict=False):
        names[folder] = dict.fromkeys(names[folder], name)
    return [names[folder][parts] for folder, parts in below]


def _names(paths: Sequence[Parts], otherwise: str, archived: bool = False) -> Mapping[Parts, str]:
    """The first part of each path that is more than a period, such as 2024 or jan."""
    entries: dict[str, list[Parts]] = {}
    for head, *rest in paths:
        entries.setdefault(head, []).append(tuple(rest))
    stems = [
        _PARTITION.sub("", stem_of(head) if () in rests or _is_zip(head) else head)
        for head, rests in entries.items()
    ]
    own = _without_periods(stems)

    names: dict[Parts, str] = {}
    for (head, rests), name in zip(entries.items(), own or repeat(otherwise), strict=False):
        packed = archived or _is_zip(head)
        inner: Mapping[Parts, str] = {}
        if all(rests) and (not own or (packed and len(entries) == 1)):
            inner = _names(rests, name, packed)
        telling = not own or len({*inner.values()}) > 1  # as in an archive of a whole market
        names |= {(head, *rest): inner.get(rest, name) if telling else name for rest in rests}
    return names


def _without_periods(stems: Sequence[str]) -> list[str]:
    """Nothing if all are only periods. Beside other names, MAR and 2020 are tickers."""
    names = list(map(_undated, stems))
    return [name or stem for name, stem in zip(names, stems, strict=True)] if any(names) else []


def _undated(stem: str) -> str:
    """BTCUSDT for BTCUSDT-4h-2024-01, and nothing for 2024-01."""
    name, periods = _PERIOD.subn("", stem)
    return _CONTENT.sub("", name) if periods else name


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")
