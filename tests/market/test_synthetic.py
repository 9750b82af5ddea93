import numpy as np
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.synthetic import KINDS, planted_market
from market.samples import assert_same_bars


def correlation(x, y):
    return np.corrcoef(x, y)[0, 1]


def returns_of(bars):
    return bars.close / bars.open - 1


@pytest.mark.parametrize("kind", KINDS)
def test_the_bars_need_no_repair(kind):
    bars = planted_market(kind, 2000, seed=1).bars
    loaded = load_bars(bars.to_frame())
    assert_same_bars(loaded, bars)
    assert loaded.warnings == ()
    assert (bars.open[1:] == bars.close[:-1]).all() == (kind != "bounce")


@pytest.mark.parametrize("kind", ["drift", "switch", "revert"])
def test_the_drift_predicts_returns_as_well_as_asked(kind):
    planted = planted_market(kind, 200_000, seed=2)
    assert planted.drift.std() == pytest.approx(1, abs=0.1)
    assert correlation(planted.drift, returns_of(planted.bars)) == pytest.approx(0.053, abs=0.01)


def test_flow_shows_the_drift_unless_the_regime_in_volume_flips_it():
    def flow(bars):
        return 2 * bars.taker_buy_volume / bars.volume - 1

    drift, switch = (planted_market(kind, 200_000, seed=3) for kind in ("drift", "switch"))
    assert correlation(flow(drift.bars), drift.drift) > 0.25
    assert abs(correlation(flow(switch.bars), switch.drift)) < 0.1
    assert correlation(flow(switch.bars) * np.log(switch.bars.volume), switch.drift) > 0.15


def test_noise_is_the_drift_market_without_its_drift():
    noise = planted_market("noise", 500, seed=4)
    assert not noise.drift.any()
    assert_same_bars(noise.bars, planted_market("drift", 500, seed=4, ic=0).bars)


def test_more_bars_extend_the_same_history_and_another_seed_changes_it():
    short = planted_market("revert", 100, seed=5).bars
    assert_same_bars(planted_market("revert", 300, seed=5).bars[:100], short)
    assert (planted_market("revert", 100, seed=6).bars.close != short.close).all()


def test_an_unknown_kind_lists_the_known_ones():
    with pytest.raises(InputError, match="drift, switch, revert, noise"):
        planted_market("trend", 10, seed=0)
