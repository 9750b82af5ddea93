"""All that paper trading remembers, and its file. See docs/reference/paper-protocol.md."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from foxhunt_rt.agent.stepper import Step
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import written_whole
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.workflows.paper.feed import Bar

FORMAT_VERSION = 1
STATE = "state.safetensors"

_METADATA_KEY = "foxhunt_rt.paper"
_REMEDY = "Restore it from a copy, or start flat in another --state folder."

# What the file holds of a State and of a Step, by name. To change either is to change the format.
_STATE_KEYS = ("agent", "settings", "clock", "required", "total_pnl", "pace", "warnings")
_STEP_KEYS = ("close", "sigma", "account", "pnl", "net_return", "target", "p_up", "q")


@dataclass(frozen=True, eq=False)
class State:
    """Each bar makes a new one, so a bar that is refused or cannot be saved changes nothing."""

    agent: str  # a digest of its weights and scaler
    settings: dict[str, Any]  # those that bear on trading
    clock: dict[str, str] = field(default_factory=dict)  # how the feed's times have been read
    required: list[str] = field(default_factory=list)  # what bars must have besides prices
    features: dict[str, Floats] = field(default_factory=dict)  # the feature stream's memory
    bar: Bar | None = None  # the last one, from the feed or the history
    step: Step | None = None  # None until the feed's first bar
    total_pnl: float = 0.0
    # The seconds between the last two bars, and how many steps in a row were that long.
    pace: dict[str, int] = field(default_factory=lambda: {"seconds": 0, "steps": 0})
    warnings: dict[str, str] = field(default_factory=dict)  # the latest of each kind

    def save(self, path: Path) -> None:
        # One tensor and an index: ninety tensors take as long to save as the network to run.
        names = sorted(self.features)
        values = np.concatenate([np.empty(0), *(self.features[name] for name in names)], axis=None)
        content = {
            "format_version": FORMAT_VERSION,
            **{key: getattr(self, key) for key in _STATE_KEYS},
            "bar": self.bar and {"time": self.bar.time.isoformat(), **self.bar.values},
            "step": self.step and {key: getattr(self.step, key) for key in _STEP_KEYS},
            "features": {name: self.features[name].shape for name in names},
        }
        content["checksum"] = _checksum(values, content)
        with written_whole(path) as draft:
            draft.write_bytes(save({"features": values}, {_METADATA_KEY: json.dumps(content)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        values, content = _read(path)
        bar, step, features = content["bar"], content["step"], {}
        for name, shape in content["features"].items():
            array, values = np.split(values, [math.prod(shape)])
            features[name] = array.reshape(shape)
        return cls(
            **{key: content[key] for key in _STATE_KEYS},
            features=features,
            bar=bar and Bar(datetime.fromisoformat(bar.pop("time")), bar),
            step=step and Step(**{key: step[key] for key in _STEP_KEYS}),
        )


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
