"""What a run or a study began with, written down so that it resumes with nothing else."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import COLUMNS, Bars
from foxhunt_rt.market.times import iso
from foxhunt_rt.results import outputs
from foxhunt_rt.results.outputs import FORMAT_VERSION

_CHANGES_NAMED = 4


def register(
    path: Path, bars: Bars, hardware: Collection[str], settings: Config | Mapping[str, Any]
) -> None:
    """Write the inputs down or, if `path` has them already, refuse any change to them."""
    inputs = {
        "format_version": FORMAT_VERSION,
        "version": version("foxhunt-rt"),
        "hardware": sorted(hardware),
        "data": _fingerprint(bars),
        "settings": settings,
    }
    if not path.exists():
        outputs.write_json(path, to_jsonable_python(inputs))
        return
    try:
        changes = list(islice(_changes(outputs.read_json(path), inputs), _CHANGES_NAMED))
    except (KeyError, TypeError) as problem:
        raise InputError(
            f"{path} is damaged ({problem!r}). Restore it, or choose another --out."
        ) from None
    if changes:
        raise InputError(
            f"{path.parent} began with {'; '.join(changes)}. Resume it with what it began with, or "
            "choose another --out."
        )


def _fingerprint(bars: Bars) -> dict[str, Any]:
    """Of the bars as read, so their files may move or change format."""
    return {
        "bar_seconds": bars.bar_seconds,
        "start": iso(bars.time[0]),
        "end": iso(bars.time[-1]),
        "bars": len(bars),
        "order_flow": bars.order_flow,
        "sha256": {
            name: hashlib.sha256(column.tobytes()).hexdigest()
            for name in COLUMNS
            if (column := getattr(bars, name)) is not None
        },
    }


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    # A study runs arm by arm, so new code or hardware would pass for a difference between arms.
    if old["version"] != new["version"]:
        yield f"foxhunt_rt {old['version']}, not {new['version']}"
        return  # and its settings may have other names
    if others := sorted(set(new["hardware"]) - set(old["hardware"])):
        yield f"the device {' and '.join(old['hardware'])}, not {' and '.join(others)}"
    if old["data"] != new["data"]:
        yield f"other data ({_data_change(old['data'], new['data'])})"
    yield from _differences(old["settings"], new["settings"])


def _data_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    if outline := [key for key in new if key != "sha256" and old[key] != new[key]]:
        return "; ".join(f"{key}={old[key]}, not {new[key]}" for key in outline)
    columns = (name for name, digest in new["sha256"].items() if old["sha256"][name] != digest)
    return f"other values of {', '.join(columns)}"


def _differences(old: Any, new: Any, *keys: str) -> Iterator[str]:
    name = ".".join(keys) or "settings"
    if isinstance(new, Config):  # a setting that is newer than the file had its default
        new = new.model_dump(mode="json")
        old = Config().model_dump(mode="json") | old
    if not isinstance(new, Mapping):
        if old != new:
            yield f"{name}={old}, not {new}"
    elif list(old) != list(new):
        yield f"other {name}: {', '.join(map(repr, old))}"
    else:
        for key, value in new.items():
            yield from _differences(old[key], value, *keys, key)
