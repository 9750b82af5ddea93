"""All that paper trading remembers, and its file. See docs/reference/paper-protocol.md."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from foxhunt_rt.agent.stepper import Step
from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import written_whole
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.conditions import has_sunk
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.results.journal import Entry, Extent
from foxhunt_rt.workflows.paper.book import Book, Held
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.feed import Bar

FORMAT_VERSION = 6
STATE = "state.safetensors"
# How keys begin among a track's features.
CONDITIONS, DRIFT, FORECAST = "conditions.", "drift.", "forecast."
FUNDING, SIZING = "funding.", "sizing."
SHARES = f"{SIZING}shares"  # which is there only after a split

_METADATA_KEY = "foxhunt_rt.paper"
_REMEDY = "Restore it from a copy, or start flat in another --state folder."

# What the file holds of each, by name. To change any is to change the format.
_STATE_KEYS = ("agent", "settings", "clock", "warnings", "journal", "bar_seconds", "took_over")
_TRACK_KEYS = ("required", "held", "total_pnl", "pace", "signals", "pays_stated", "contract")
_STEP_KEYS = ("close", "sigma", "conditions", "account", "pnl", "net_return", "target", "p_up", "q")
_BOOK_KEYS = ("totals", "holdings", "accounts", "time", "closes")


@dataclass(frozen=True, eq=False)
class Track:
    """One instrument's part of a state."""

    required: list[str] = field(default_factory=list)  # what bars must have besides prices
    features: dict[str, Floats] = field(default_factory=dict)  # the memory of all that rolls on
    bar: Bar | None = None  # the last one, from the feed or the history
    step: Step | None = None  # the agent's, in units; None until the feed's first bar
    held: Held | None = None  # the same as it was sized
    total_pnl: float = 0.0
    # The seconds between the last two bars, and how many steps in a row were that long.
    pace: dict[str, int] = field(default_factory=lambda: {"seconds": 0, "steps": 0})
    signals: dict[str, float] = field(default_factory=dict)  # the latest known of each
    pays_stated: bool = True  # False if the history's dividend column was left out
    contract: dict[str, str] = field(default_factory=dict)  # its symbol, and the day of the roll
    building: Building | None = None  # with --bar

    @property
    def shares(self) -> float:
        """What one share has become by splits since the first decision, and so a unit."""
        return float(self.features[SHARES][0]) if SHARES in self.features else 1.0

    @property
    def has_sunk(self) -> bool:
        """Whether a price has been at zero or below."""
        unfinished = self.building and self.building.bar
        return has_sunk(Rolling(self.features, CONDITIONS)) or bool(
            unfinished and unfinished.bar.values["low"] <= 0
        )


@dataclass(frozen=True, eq=False)
class State:
    """Each bar makes a new one, so a bar that is refused or cannot be saved changes nothing."""

    agent: str  # a digest of its weights and scaler
    settings: dict[str, Any]  # those that bear on trading
    tracks: dict[str, Track]
    book: Book | None = None  # under sizing by risk
    clock: dict[str, str] = field(default_factory=dict)  # how the feed's times have been read
    warnings: dict[str, str] = field(default_factory=dict)  # the latest of each kind
    journal: Extent | None = None  # how much of it belongs to this state; None before it begins
    bar_seconds: int | None = None  # not known in formats 1 to 5
    took_over: bool = False  # whether the agent came after another
    unsaved: tuple[Entry, ...] = ()  # for the journal

    @property
    def last_time(self) -> datetime | None:
        return max((each.bar.time for each in self.tracks.values() if each.bar), default=None)

    def total_cash_pnl(self, config: Config) -> float:
        values = zip(
            terms_of(config, self.tracks, "point_value"), self.tracks.values(), strict=True
        )
        return sum(point_value * track.total_pnl for point_value, track in values)

    def save(self, path: Path) -> None:
        # One tensor and an index: ninety tensors take as long to save as the network to run.
        arrays = (
            array for track in self.tracks.values() for _, array in sorted(track.features.items())
        )
        values = np.concatenate([np.empty(0), *arrays], axis=None)
        content = {
            "format_version": FORMAT_VERSION,
            **_picked(self, _STATE_KEYS),
            "book": self.book and _picked(self.book, _BOOK_KEYS),
            "instruments": {
                name: {
                    **_picked(track, _TRACK_KEYS),
                    "bar": track.bar and track.bar.to_json(),
                    "building": track.building and track.building.to_json(),
                    "step": track.step and _picked(track.step, _STEP_KEYS),
                    "features": {key: array.shape for key, array in sorted(track.features.items())},
                }
                for name, track in self.tracks.items()
            },
        }
        content["checksum"] = _checksum(values, content)
        with written_whole(path) as draft:
            draft.write_bytes(save({"features": values}, {_METADATA_KEY: json.dumps(content)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        values, content = _read(path)
        if content["format_version"] == 1:
            content = _from_format_1(content)
        before_format_6 = {"journal": None, "bar_seconds": None, "took_over": False}
        content, tracks = before_format_6 | content, {}
        for name, track in content["instruments"].items():
            before_format_4 = {"pays_stated": True, "contract": {}, "building": None}
            track = before_format_4 | track
            bar, step, building, features = track["bar"], track["step"], track["building"], {}
            for key, shape in track["features"].items():
                array, values = np.split(values, [math.prod(shape)])
                features[key] = array.reshape(shape)
            tracks[name] = Track(
                **{key: track[key] for key in _TRACK_KEYS},
                features=features,
                bar=bar and Bar.from_json(bar),
                building=building and Building.from_json(building),
                step=step and _step(step),
            )
        book = content["book"] and Book(**{key: content["book"][key] for key in _BOOK_KEYS})
        return cls(**{key: content[key] for key in _STATE_KEYS}, tracks=tracks, book=book)


def in_units(step: Step, shares: float = 1.0) -> Held:
    return {
        "position": step.account["position"],
        "quantity": shares * step.account["position"],
        "order": shares * step.target,
        "stop_price": step.account["stop_price"],
        "target_price": step.account["target_price"],
        "pnl": shares * step.pnl,
        "net_return": step.net_return,
    }


def _picked(holder: object, keys: Sequence[str]) -> dict[str, Any]:
    return {key: getattr(holder, key) for key in keys}


def _step(stored: dict[str, Any]) -> Step:
    before_format_5: dict[str, Any] = {"conditions": {}}
    return Step(**before_format_5 | stored)


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It held units of one nameless instrument, whose keys stood beside the state's."""
    held = content["step"] and in_units(_step(content["step"]))
    track: dict[str, Any] = content | {"held": held, "signals": {}}
    settings = content["settings"] | {"sizing": "units", "instruments": {}}
    return content | {"settings": settings, "book": None, "instruments": {"data": track}}


def _read(path: Path) -> tuple[Floats, dict[str, Any]]:
    try:
        with safe_open(path, "np") as file:
            text = (file.metadata() or {})[_METADATA_KEY]
            content = json.loads(text)
            version = content["format_version"]
            values = file.get_tensor("features") if version <= FORMAT_VERSION else None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as problem:
        raise InputError(
            f"{path} is damaged, or is not a paper-trading state ({problem}). {_REMEDY}"
        ) from None
    if values is None:
        raise InputError(
            f"{path} has format {version}, and this foxhunt_rt reads up to {FORMAT_VERSION}. "
            "Upgrade foxhunt_rt."
        )
    # The checksum is of values, and a flipped bit can respell one: 1e-05 as 1E-05.
    respelt = text != json.dumps(content)
    if content.pop("checksum", None) != _checksum(values, content) or respelt:
        raise InputError(f"{path} is damaged: its checksum is wrong. {_REMEDY}")
    return values, content


def _checksum(values: Floats, content: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([content, values.dtype.name, values.shape]).encode())
    digest.update(values.tobytes())
    return f"sha256:{digest.hexdigest()}"
