"""An agent as it is stored: one safetensors file, with a checksum over all that it holds."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from foxhunt_rt.agent.bridge import refuse_leak
from foxhunt_rt.agent.market import Market
from foxhunt_rt.agent.tested import Tested
from foxhunt_rt.config import Config, as_stored
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import written_whole
from foxhunt_rt.forecast.forecaster import Forecast, Forecaster
from foxhunt_rt.layout import FEATURE_DIM, ParameterTable
from foxhunt_rt.market.features import WARMUP_BARS
from foxhunt_rt.market.features.slots import SignalSlot, input_names
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.tensors import flatten, unflatten

FORMAT_VERSION = 5

# safetensors writes several metadata keys in varying order, so all metadata goes under one.
_METADATA_KEY = "foxhunt_rt"
_WHERE = "An agent is RUN/fold-K/agent.safetensors, or RUN/final/agent.safetensors."
_SCALER = ("scaler.mean", "scaler.scale")


@dataclass(frozen=True)
class Checkpoint:
    weights: np.ndarray  # flat, float32
    scaler: Scaler
    config: Config
    bar_seconds: float
    order_flow: str  # where the ofi slots came from in training
    # ISO 8601 times of the first bar that it was trained on and the last that it was validated on.
    seen: tuple[str, str]
    earlier_bars: int = WARMUP_BARS  # that warmed up the features before the first of those
    instruments: tuple[str, ...] = ()  # that it was trained on; format 1 does not name its one
    signals: tuple[SignalSlot, ...] = ()
    forecaster: Forecaster | None = None
    paid_funding: bool = False  # in training
    is_final: bool = False  # fitted on all the bars, and so never tested itself
    tested: Tested | None = None  # None if it was rescued, or stored before agents said so

    def forecast(self, market: Market) -> Forecast | None:
        if not self.forecaster:
            return None
        expected = self.forecaster.over(market.universe, market.features.values, self.scaler)
        return self.forecaster.describe_all(market.universe, expected)

    @property
    def needed(self) -> dict[str, int | None]:
        """Its signals' lags, by name."""
        return {each.name: each.lag for each in self.signals}

    def save(self, path: Path) -> None:
        tensors = unflatten(ParameterTable(len(self.config.positions)), self.weights)
        tensors |= zip(_SCALER, (self.scaler.mean, self.scaler.scale), strict=True)
        metadata = {
            "format_version": FORMAT_VERSION,
            "config": self.config.model_dump(mode="json"),
            "feature_names": _features(self.order_flow, self.signals),
            "bar_seconds": self.bar_seconds,
            "order_flow": self.order_flow,
            "seen": list(self.seen),
            "earlier_bars": self.earlier_bars,
            "instruments": list(self.instruments),
            "signals": list(map(asdict, self.signals)),
            "forecaster": self.forecaster and self.forecaster.to_json(),
            "paid_funding": self.paid_funding,
            "is_final": self.is_final,
            "tested": self.tested and asdict(self.tested),
        }
        metadata["checksum"] = _checksum(tensors, metadata)
        with written_whole(path) as draft:
            draft.write_bytes(save(tensors, {_METADATA_KEY: json.dumps(metadata, sort_keys=True)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        tensors, metadata = _read(path)
        try:
            config, order_flow = as_stored(metadata["config"]), str(metadata["order_flow"])
            features, bar_seconds = metadata["feature_names"], metadata["bar_seconds"]
            first, last = metadata["seen"]
            earlier_bars = int(metadata.get("earlier_bars", WARMUP_BARS))
            instruments = tuple(metadata.get("instruments", ()))
            signals = tuple(SignalSlot(**each) for each in metadata.get("signals", ()))
            forecaster = (
                Forecaster.from_json(metadata["forecaster"]) if config.has_forecast else None
            )
            tested = Tested(**shown) if (shown := metadata.get("tested")) else None
        except InputError as problem:
            raise InputError(
                f"{path} has settings that this foxhunt_rt cannot take. {problem} If a later "
                "version made it, upgrade foxhunt_rt."
            ) from None
        except (KeyError, TypeError, ValueError) as problem:
            raise InputError(
                f"{path} has malformed metadata ({problem!r}). Train it anew."
            ) from None
        if features != _features(order_flow, signals):
            raise InputError(f"{path} was trained on other features. Train it anew.")
        refuse_leak(config)
        table = ParameterTable(len(config.positions))
        if fault := next(_faults(tensors, table), None):
            raise InputError(f"{path} {fault}. Train it anew.")
        return cls(
            weights=flatten(table, tensors),
            scaler=Scaler(*(tensors[name] for name in _SCALER)),
            config=config,
            bar_seconds=bar_seconds,
            order_flow=order_flow,
            seen=(first, last),
            earlier_bars=earlier_bars,
            instruments=instruments,
            signals=signals,
            forecaster=forecaster,
            paid_funding=bool(metadata.get("paid_funding")),
            is_final=bool(metadata.get("is_final")),
            tested=tested,
        )


def _features(order_flow: str, signals: Sequence[SignalSlot]) -> list[str]:
    return input_names("quotes" in order_flow, signals)


def _read(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The contents, if they are as they were written. Nothing in the file is ever run."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. {_WHERE}")
    try:
        with safe_open(path, "np") as file:
            text = (file.metadata() or {})[_METADATA_KEY]
            metadata = json.loads(text)
            if metadata["format_version"] > FORMAT_VERSION:  # whose tensors may be of any type
                raise InputError(
                    f"{path} has format {metadata['format_version']}, and this foxhunt_rt reads up "
                    f"to {FORMAT_VERSION}. Upgrade foxhunt_rt."
                )
            names = file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) != "F32":
                    raise InputError(f"{path} holds {name} as {dtype}, not F32. Train it anew.")
            tensors = {name: file.get_tensor(name) for name in names}
    except InputError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as problem:
        raise InputError(
            f"{path} is damaged, or is not a foxhunt_rt agent ({problem}). {_WHERE}"
        ) from None
    # The checksum is of values, and a flipped bit can respell one: 1e-05 as 1E-05.
    respelt = text != json.dumps(metadata, sort_keys=True)
    if metadata.pop("checksum", None) != _checksum(tensors, metadata) or respelt:
        raise InputError(f"{path} is damaged: its checksum is wrong. Restore it or train anew.")
    return tensors, metadata


def _faults(tensors: dict[str, np.ndarray], table: ParameterTable) -> Iterator[str]:
    shapes = {name: tensor.shape for name, tensor in table.tensors.items()}
    shapes |= dict.fromkeys(_SCALER, (FEATURE_DIM,))
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != shape:
            yield f"lacks a tensor {name} of shape {shape}"
    for name, tensor in tensors.items():
        if name not in shapes:
            yield f"has a tensor {name}, which is no part of an agent"
        if not np.isfinite(tensor).all():
            yield f"has values in {name} that are not finite"


def _checksum(tensors: dict[str, np.ndarray], metadata: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode())
        digest.update(tensor.tobytes())
    return f"sha256:{digest.hexdigest()}"
