"""How good a fold's forecast was, and how small an edge it could have found."""

import math
from itertools import islice
from typing import TypedDict

import numpy as np

from foxhunt_rt.agent.market import Market
from foxhunt_rt.evaluation.statistics import years_spanned
from foxhunt_rt.forecast.cross_fit import Fit, Shrinkage
from foxhunt_rt.forecast.sample import Sample, Skill
from foxhunt_rt.market.universe import Window

# The standard errors at which an edge in one feature is found four times in five. It is measured
# by `benchmarks/detection.py`.
DETECTABLE_ERRORS = 5.0
_TERMS_NAMED = 5


class ForecastSummary(TypedDict):
    skill: Skill | None  # on the held-out blocks of training and validation
    test_skill: Skill | None
    shrinkage: Shrinkage
    horizon: float | None  # the bars for which it keeps its sign, on average
    terms: dict[str, float]  # the largest, in words, with their signed sizes in sigmas
    detectable_sharpe: float


def summarise_forecast(
    fit: Fit, window: Window, market: Market, test: Window, expected: np.ndarray
) -> ForecastSummary:
    clock = "after the open" if "clock" in market.universe.first.conditions else "UTC"
    terms = fit.forecaster.leading_terms(market.input_names, clock)
    tested = Sample.of(test, market.sigma) if test.spans else None  # a final fit has no test
    signs = (np.sign(span.take(expected)) for span in window.spans)
    runs = sum(1 + np.count_nonzero(np.diff(each)) for each in signs)
    return {
        "skill": fit.skill,
        "test_skill": None if tested is None else tested.skill(expected[tested.rows].astype(float)),
        "shrinkage": fit.shrinkage,
        "horizon": float(len(window) / runs) if terms else None,
        "terms": dict(islice(terms.items(), _TERMS_NAMED)),
        "detectable_sharpe": DETECTABLE_ERRORS / math.sqrt(years_spanned(window.time)),
    }


def is_beyond_luck(skill: Skill | None) -> bool:
    return skill is not None and skill["interval"][0] > 0


def could_have_found(forecast: ForecastSummary) -> str:
    return (
        "This much data would have shown a simple edge with a yearly Sharpe ratio of about "
        f"{forecast['detectable_sharpe']:.1f} after costs, four times in five. It may well have "
        "missed a smaller one."
    )
