import re

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from faults.rig import perform
from foxhunt_rt.market.bars import PRICES
from support.runs import DEVICES, market

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def times(factor, since=0):
    def scaled(frame):
        frame.loc[since:, list(PRICES)] *= factor
        return frame

    return scaled


MARKETS = {
    "constant prices": lambda frame: frame.assign(**dict.fromkeys(PRICES, 100.0)),
    "zero volume": lambda frame: frame.assign(volume=0.0, taker_buy_volume=0.0),
    "a gap in training": times(0.1, since=400),
    "a gap in the test": times(0.1, since=850),
    "tiny prices": lambda frame: times(1e-8 / frame["close"][0])(frame),
    "huge prices": lambda frame: times(1e8 / frame["close"][0])(frame),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MARKETS)
def test_an_odd_market_gives_finite_tables_and_reports(undisturbed, tmp_path, name, device):
    """JSON is written strictly, so a figure that was not finite would raise."""
    bars, usual = MARKETS[name](market().to_frame()), undisturbed("train", device)
    perform("train", tmp_path / "run", device, bars, folds=1, select_features=True)
    agent = usual / "fold-0" / "agent.safetensors"
    foxhunt_rt.backtest(agent, bars, tmp_path / "backtest", start=bars["time"][800], device=device)
    assert perform("study", tmp_path / "study", device, bars, folds=1)["failures"] == []

    tables = [
        *map(pd.read_parquet, tmp_path.rglob("*.parquet")),
        *map(pd.read_csv, tmp_path.rglob("*.csv")),
    ]
    reports = [path.read_text() for path in tmp_path.rglob("report.html")]
    assert (len(tables), len(reports)) == (14, 3)
    assert all(np.isfinite(table.select_dtypes("number")).all(axis=None) for table in tables)
    assert not re.findall(r"(?i)(?<![a-z])(?:nan|inf)\b", "\n".join(reports))
