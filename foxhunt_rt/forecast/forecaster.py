"""A fitted forecast of the next return, and what an agent is shown of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foxhunt_rt.forecast._terms import term_values
from foxhunt_rt.forecast.terms import DAY, ONE, TERM, in_words, inputs_in, inputs_of
from foxhunt_rt.layout import FORECAST_DIM, MASKED
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.labels import next_bar_labels
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Universe, Window, joined

_SHOWN_SPANS = (1, 8, 64)  # which tell a forecast that lasts from one that flickers
_BLOCK_ROWS = 4096

assert len(_SHOWN_SPANS) == FORECAST_DIM


@dataclass(frozen=True, eq=False)
class Forecast:
    """By bar, as known at its close."""

    expected: np.ndarray  # the return from the next open to the one after, in sigmas
    shown: np.ndarray  # [bars, FORECAST_DIM], as a state holds it
    p_up: np.ndarray  # the chance that the close `horizon` bars ahead is higher


@dataclass(frozen=True, eq=False)
class Forecaster:
    """With no terms, it found nothing, and forecasts zero."""

    terms: np.ndarray  # of TERM
    weights: np.ndarray
    sizes: np.ndarray  # the root mean square of each weighted term, on the bars of the fit
    unit: float  # and of the forecast
    odds: float = 0.0  # half the log odds of a rise over the horizon, for a forecast of 1

    def push(self, features: np.ndarray, scaler: Scaler, rolling: Rolling) -> Forecast:
        """For one instrument's next bars. Where the calls are cut changes no bit."""
        return self.describe(self._expected(features, scaler, rolling), rolling)

    def over(self, universe: Universe, features: np.ndarray, scaler: Scaler) -> np.ndarray:
        """The expected return of every row."""
        spans = universe.whole.spans
        return joined(self._expected(span.take(features), scaler, Rolling({})) for span in spans)

    def describe(self, expected: np.ndarray, rolling: Rolling) -> Forecast:
        means = rolling.mean("mean", expected.astype(float), _SHOWN_SPANS).T
        shown = np.arcsinh(means / (self.unit or 1)).astype(np.float32)
        p_up = (1 + np.tanh(self.odds * means[:, 0])) / 2
        return Forecast(expected, np.ascontiguousarray(shown), p_up.astype(np.float32))

    def describe_all(self, universe: Universe, expected: np.ndarray) -> Forecast:
        each = [self.describe(span.take(expected), Rolling({})) for span in universe.whole.spans]
        return Forecast(expected, joined(f.shown for f in each), joined(f.p_up for f in each))

    def leading_terms(self, names: Sequence[str], clock: str = "UTC") -> dict[str, float]:
        """In words, with their signed sizes. Largest first."""
        signed = np.copysign(self.sizes, self.weights)
        return {
            in_words(self.terms[j], names, clock): float(signed[j]) for j in np.argsort(-self.sizes)
        }

    def leans_on(self, names: Sequence[str]) -> dict[str, float]:
        """Each input's share in the terms' squared sizes. Largest first."""
        shares: Counter[str] = Counter()
        for term, part in zip(self.terms, self.sizes**2 / (self.sizes @ self.sizes), strict=True):
            inputs = inputs_in(term, names)
            for name in inputs:
                shares[name] += part / len(inputs)
        return {name: float(share) for name, share in shares.most_common()}

    def to_json(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("terms", "weights", "sizes")}
        return arrays | {"unit": self.unit, "odds": self.odds}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        terms = np.array(list(map(tuple, stored["terms"])), TERM)
        weights, sizes = np.array([stored["weights"], stored["sizes"]], float).reshape(
            2, len(terms)
        )
        limits = {"first": (0, ONE), "second": (0, ONE), "gate": (0, DAY), "span": (1, np.inf)}
        for part, (least, most) in limits.items():
            if ((terms[part] < least) | (terms[part] > most)).any():
                raise ValueError(f"a term of the forecast has no such {part}")
        return cls(terms, weights, sizes, float(stored["unit"]), float(stored["odds"]))

    def _expected(self, features: np.ndarray, scaler: Scaler, rolling: Rolling) -> np.ndarray:
        expected = np.zeros(len(features), np.float32)
        if not len(self.terms):
            return expected
        memory = rolling.recall("terms", np.zeros((1, len(self.terms)))).copy()
        for start in range(0, len(features), _BLOCK_ROWS):
            inputs = inputs_of(features[start : start + _BLOCK_ROWS], scaler)
            values = term_values(inputs, self.terms, memory, np.zeros(len(inputs), np.intp))
            # Not a matrix product, whose rounding depends on the number of rows.
            expected[start : start + _BLOCK_ROWS] = (values * self.weights).sum(axis=1)
        rolling.keep("terms", memory)
        return expected


def odds_of_rise(window: Window, expected: np.ndarray, horizon: int) -> float:
    """The slope of the direction over the horizon on the forecast, if that is positive."""
    labels, forecast = next_bar_labels(window, horizon), window.take(expected).astype(float)
    rose, forecast = labels[labels != MASKED], forecast[labels != MASKED]
    return max(float(forecast @ (2 * rose - 1) / (forecast @ forecast or 1)), 0.0)
