"""Train a DQN trading agent wholly on the GPU. The names in `__all__` are the public ones."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Agent",
    "Config",
    "InputError",
    "PaperTrader",
    "backtest",
    "features",
    "load_bars",
    "simulate",
    "study",
    "train",
    "tune",
]

if TYPE_CHECKING:
    from foxhunt_rt.agent.agent import Agent
    from foxhunt_rt.api import backtest, features, simulate, study, train, tune
    from foxhunt_rt.config import Config
    from foxhunt_rt.errors import InputError
    from foxhunt_rt.market.load import load_bars
    from foxhunt_rt.workflows.paper.trader import PaperTrader
else:
    # Each loads on first use: the build and `--help` import this package, and need none of them.
    _HOMES = {
        "Agent": "agent.agent",
        "Config": "config",
        "InputError": "errors",
        "PaperTrader": "workflows.paper.trader",
        "backtest": "api",
        "features": "api",
        "load_bars": "market.load",
        "simulate": "api",
        "study": "api",
        "train": "api",
        "tune": "api",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
