"""What a run or a study began with, written down so that it resumes with nothing else."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic_core import to_jsonable_python

from foxhunt_rt.config import Config, before_their_time, defaulting, fitted
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import COLUMNS
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.results import outputs
from foxhunt_rt.results.method import METHOD
from foxhunt_rt.results.outputs import FORMAT_VERSION

_CHANGES_NAMED = 4
_FIRST_METHOD = 1  # of work that began before its method was written down


def as_begun(path: Path, config: Config) -> Config:
    """With the defaults that the work began with."""
    return _as_of(_format_of(path), config)


def fitting(path: Path, universe: Universe) -> Callable[[Config], Config]:
    """As `as_begun`, and with those that depend on the data: format 1 had none for daily bars."""
    begun = _format_of(path)
    bar_seconds = universe.first.bar_seconds if begun > 1 else 0
    return lambda config: fitted(_as_of(begun, config), bar_seconds, len(universe.instruments))


def _as_of(format_version: int, config: Config) -> Config:
    config = defaulting(config, reward="per_bar") if format_version < 3 else config
    return defaulting(config, **before_their_time(format_version))


def _format_of(path: Path) -> int:
    return int(outputs.read_json(path)["format_version"]) if path.exists() else FORMAT_VERSION


def register(
    path: Path,
    universe: Universe,
    hardware: Collection[str],
    settings: Config | Mapping[str, Any],
    *,
    has_jobs: bool,
) -> None:
    """Write the inputs down or, if `path` has them already, refuse any change to them.

    Work that `has_jobs` left to run must also go on by the method that it began with.
    """
    inputs = {
        "format_version": FORMAT_VERSION,
        "version": version("foxhunt-rt"),
        "method": METHOD,
        "hardware": sorted(hardware),
        "data": _fingerprint(universe),
        "signal_lags": dict(universe.signal_lags),
        "settings": settings,
    }
    if not path.exists():
        outputs.write_json(path, to_jsonable_python(inputs))
        return
    try:
        old = outputs.read_json(path)
        # A study runs arm by arm, so another method would pass for a difference between arms.
        if has_jobs and (method := old.get("method", _FIRST_METHOD)) != METHOD:
            raise InputError(
                f"{path.parent} began with foxhunt_rt {old['version']} (method {method}), and "
                f"{inputs['version']} (method {METHOD}) gives other results, which cannot be mixed "
                f"with those. Resume it with {old['version']}, or choose another --out."
            )
        changes = list(islice(_changes(old, inputs), _CHANGES_NAMED))
    except (AttributeError, KeyError, TypeError) as problem:
        raise InputError(
            f"{path} is damaged ({problem!r}). Restore it, or choose another --out."
        ) from None
    if changes:
        raise InputError(
            f"{path.parent} began with {'; '.join(changes)}. Resume it with what it began with, or "
            "choose another --out."
        )


def _fingerprint(universe: Universe) -> dict[str, Any]:
    """Of the bars as read, so their files may move or change format."""
    first, members = universe.first, universe.instruments.values()
    columns = {
        name: [getattr(bars, name) for bars in members]
        for name in COLUMNS
        if getattr(first, name) is not None
    }
    columns |= {
        f"signal {name}": [bars.signals[name] for bars in members] for name in first.signals
    }
    if factors := [bars.payout_factor for bars in members if bars.payout_factor is not None]:
        columns["payout_factor"] = factors
    for name in ("funding", "funding_within") if universe.has_funding else ():
        columns[name] = [cast(Any, bars.conditions).get(name, np.zeros(0)) for bars in members]
    named = {"instruments": universe.names if len(members) > 1 else [], "signals": [*first.signals]}
    return {
        "bar_seconds": first.bar_seconds,
        "start": iso(universe.time[0]),
        "end": iso(universe.time[-1]),
        "bars": universe.rows,
        "order_flow": first.order_flow,
        **{key: ", ".join(names) for key, names in named.items() if names},
        "sha256": {name: _digest(parts) for name, parts in columns.items()},
    }


def _digest(parts: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes())
    return digest.hexdigest()


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    if others := sorted(set(new["hardware"]) - set(old["hardware"])):
        yield f"the device {' and '.join(old['hardware'])}, not {' and '.join(others)}"
    data = new["data"]
    if old["format_version"] < 4:  # which read no payouts
        digests = {name: each for name, each in data["sha256"].items() if name != "payout_factor"}
        data = data | {"sha256": digests}
    if lags := [*_lag_changes(old.get("signal_lags", {}), new["signal_lags"])]:
        yield from lags  # which would otherwise show as other values of the signals
    elif old["data"] != data:
        yield f"other data ({_data_change(old['data'], data)})"
    yield from _differences(old["settings"], new["settings"])


def _lag_changes(old: Mapping[str, int | None], new: Mapping[str, int | None]) -> Iterator[str]:
    """In seconds. A signal among the bars' own columns has none."""
    pairs = ((old.get(name), lag) for name, lag in new.items())
    for was, now in dict.fromkeys(pairs):
        if was is not None and now is not None and was != now:
            yield f"--signal-lag {duration(was)}, not {duration(now)}"


def _data_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    if outline := [
        key for key in {**new, **old} if key != "sha256" and old.get(key) != new.get(key)
    ]:
        return "; ".join(f"{key}={old.get(key)}, not {new.get(key)}" for key in outline)
    were, are = old["sha256"], new["sha256"]
    columns = (name for name in are | were if were.get(name) != are.get(name))
    return f"other values of {', '.join(columns)}"


def _differences(old: Any, new: Any, *keys: str) -> Iterator[str]:
    name = ".".join(keys) or "settings"
    if isinstance(new, Config):  # a setting that is newer than the file had its default
        new = new.model_dump(mode="json")
        old = Config(sizing="units", **before_their_time()).model_dump(mode="json") | old
    if not isinstance(new, Mapping):
        if old != new:
            yield f"{name}={old}, not {new}"
    elif list(old) != list(new):
        yield f"other {name}: {', '.join(map(repr, old))}"
    else:
        for key, value in new.items():
            yield from _differences(old[key], value, *keys, key)
