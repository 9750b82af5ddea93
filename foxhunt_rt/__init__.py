"""Train a DQN trading agent wholly on the GPU. The names in `__all__` are the public ones."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = [
    "Agent",
    "Config",
    "InputError",
    "PaperTrader",
    "TradingEnv",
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
    from foxhunt_rt.environment import TradingEnv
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
        "TradingEnv": "environment",
        "backtest": "api",
        "features": "api",
        "load_bars": "market.load",
        "simulate": "api",
        "study": "api",
        "train": "api",
        "tune": "api",
    }

    class _WithoutGymnasium:
        """It fails only when used, so that `import *` and `help` work without the extra."""

        def __init__(self, *arguments: object, **settings: object) -> None:
            raise __getattr__("InputError")(
                "TradingEnv needs the gym extra. Install it with `pip install gymnasium`, or "
                "`pip install '.[gym]'` in a checkout."
            )

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "TradingEnv" and not find_spec("gymnasium"):
            return _WithoutGymnasium
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
