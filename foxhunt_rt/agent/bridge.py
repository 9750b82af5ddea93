"""What a config puts in slot 121, and in those after it."""

import numpy as np

from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.forecast.forecaster import Forecast


def bridged_in_tests(config: Config) -> bool:
    """Whether a backtest fills slot 121 as training did. If not, it holds 0.5."""
    return config.bridge != "off" and config.eval_aux == "live"


def shown_of(forecast: Forecast | None, config: Config) -> np.ndarray | None:
    """One that only feeds the bridge is kept out of the other slots."""
    return forecast.shown if forecast and config.is_paid_by_forecast else None


def refuse_leak(config: Config) -> None:
    if config.bridge == "leak":
        raise InputError(
            "bridge=leak shows the agent the future, as a control that only a study may run. Use "
            "bridge=on, or: foxhunt-rt study DATA --out DIR --arm baseline:bridge=off --arm "
            "control:bridge=leak."
        )
