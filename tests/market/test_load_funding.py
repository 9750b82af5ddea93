import json

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt import InputError
from foxhunt_rt.market.load_universe import load_universe
from support.hours import rates_for, round_the_clock

BARS = round_the_clock(step="4h")
RATES = rates_for(BARS)
MILLISECONDS = RATES.index.as_unit("ms").asi8
PAID = RATES.set_axis(RATES.index.floor("h")).reindex(BARS.index).fillna(0) * BARS["open"]


def loaded(funding, *names):
    return load_universe(dict.fromkeys(names or ["BTCUSDT"], BARS), funding=funding)


def paid(universe, name="BTCUSDT"):
    return universe.instruments[name].conditions["funding"].tolist()


def table(**columns):
    return pd.DataFrame({name: np.asarray(cells) for name, cells in columns.items()})


def rows(**columns):
    return table(**columns).astype(str).to_dict("records")


LAYOUTS = {
    "archive.csv": table(
        calc_time=MILLISECONDS, funding_interval_hours=[8] * len(RATES), last_funding_rate=RATES
    ).to_csv(index=False),
    "reply.json": json.dumps(
        [
            {"symbol": "BTCUSDT", **row, "markPrice": "5"}
            for row in rows(fundingTime=MILLISECONDS, fundingRate=RATES)
        ]
    ),
    "nested.json": json.dumps(
        {"result": {"list": rows(fundingRate=RATES, fundingRateTimestamp=MILLISECONDS)[::-1]}}
    ),
    "realised.json": json.dumps(
        {
            "data": rows(
                fundingRate=2 * RATES,
                realizedRate=RATES,
                fundingTime=MILLISECONDS,
                ts=MILLISECONDS + 10**7,
            )
        }
    ),
    "percent.csv": "Time,Contracts,Funding Interval,Funding Rate\n"
    + "".join(
        f"{time:%Y-%m-%d %H:%M:%S},BTCUSDT Perpetual,8h,{rate:.6%}\n"
        for time, rate in RATES.items()
    ),
    "titled.csv": table(time=MILLISECONDS, **{"Funding Rate (%)": 100 * RATES}).to_csv(index=False),
    "basis.csv": table(effectiveAt=MILLISECONDS, funding_bps=1e4 * RATES).to_csv(index=False),
    "relative.csv": table(
        timestamp=MILLISECONDS, fundingRate=9e4 * RATES, relativeFundingRate=RATES
    ).to_csv(index=False),
    "funding_rate.csv": table(date=MILLISECONDS, open=RATES, close=0 * RATES).to_csv(index=False),
    "ticker.csv": table(
        timestamp=np.ravel(MILLISECONDS[:, None] - [9000, 5000]),
        funding_timestamp=MILLISECONDS.repeat(2),
        funding_rate=np.ravel(RATES.to_numpy()[:, None] * [2, 1]),
    ).to_csv(index=False),
    "early.csv": table(time=MILLISECONDS - 2000, paid=RATES).to_csv(index=False),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_payments(write, name):
    assert paid(loaded(write(name, LAYOUTS[name]))) == pytest.approx(PAID.tolist(), rel=1e-12)


def test_each_instrument_finds_its_own_by_file_symbol_title_or_key(tmp_path):
    own = {"BTCUSDT": RATES, "ETHUSDT": -RATES}
    for name, rates in own.items():
        for part, half in enumerate((rates[:12], rates[10:]), 1):
            half.rename("rate").to_csv(
                tmp_path / f"{name}-fundingRate-2024-0{part}.csv", index_label="time"
            )
    long = pd.concat({f"{name[:3]}/USDT:USDT": each for name, each in own.items()})
    for funding in (tmp_path, sorted(tmp_path.iterdir()), long, pd.DataFrame(own), own):
        universe = loaded(funding, *own, "SOLUSDT")
        assert (paid(universe), paid(universe, "ETHUSDT")) == (PAID.tolist(), (-PAID).tolist())
        assert universe.warnings == (
            "No funding is paid on SOLUSDT, of which --funding has no rates.",
        )


@pytest.mark.parametrize(
    ("perpetual", "other"),
    [("BTC/USDT:USDT", "BTC/USDT"), ("BTCUSDT", "BTCUSDT_250328"), ("BTC", "ETH-BTC")],
)
def test_the_hedge_of_a_perpetual_pays_none_of_its_funding(perpetual, other):
    universe = loaded({perpetual: RATES}, perpetual, other)
    assert paid(universe, perpetual) == PAID.tolist()
    assert not universe.instruments[other].conditions


def test_a_stamp_between_bars_is_paid_by_the_position_carried_into_the_next():
    bars = BARS.drop(BARS.index[[4, 5, 6]])
    conditions = load_universe(bars, funding=RATES).first.conditions
    assert conditions["funding"][4] == pytest.approx(RATES[2:4].sum() * bars["open"].iloc[4])
    assert not conditions["funding_within"].any()


@pytest.mark.parametrize(
    ("funding", "words"),
    [
        (RATES[:9], "rates end at 2024-03-08T16:00:00 UTC, before the bars do"),
        (RATES[5:], "rates start at 2024-03-07T16:00:00 UTC, after the bars do"),
        (RATES.drop(RATES.index[8]), "Holes in the funding rates"),
        (100 * RATES, "in percent"),
        (RATES.resample("4h").last().ffill(), "filled in between payments"),
        ({"ethusdt": RATES}, "rates of ethusdt were taken for those of BTCUSDT"),
    ],
)
def test_doubtful_rates_are_warned_of(funding, words):
    (warning,) = loaded(funding).warnings
    assert words in warning and not loaded(RATES[:24]).warnings


@pytest.mark.parametrize(
    ("funding", "words"),
    [
        (RATES, "rates of no name, and none of BTCUSDT, ETHUSDT"),
        (BARS, "needs one funding_rate column"),
        (BARS["close"], "is no funding rate"),
        (RATES[:0], "has no rates"),
        (pd.concat([RATES, -RATES]), "different funding rates"),
        ({"BTCUSDT_A": RATES, "BTCUSDT_B": RATES}, "BTCUSDT_A for BTCUSDT, BTCUSDT_B for BTCUSDT"),
        (0.0001, "must be a Series by time, a DataFrame or a path"),
    ],
)
def test_rates_that_cannot_be_placed_are_refused(funding, words):
    with pytest.raises(InputError, match=words):
        loaded(funding, "BTCUSDT", "ETHUSDT")
