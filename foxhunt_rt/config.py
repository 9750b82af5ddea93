"""Every setting, with its default, its range and its help."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from typing_extensions import TypedDict  # pydantic takes the standard one only from Python 3.12

from foxhunt_rt.errors import InputError
from foxhunt_rt.layout import MAX_ACTIONS, MAX_POSITION
from foxhunt_rt.moments import Hours, Moment
from foxhunt_rt.spelling import folded

MOST_FOLDS = 1000
RISK_CAPITAL = 1_000_000.0
PERIOD = re.compile(r"([1-9][0-9]{0,2}) ?(y|mo|w|d|h)")

OF_BRACKETS = {"target_multiple", "stop_multiple", "time_limit"}
GUARDS = {"hurdle", "select_features"}  # of realised rewards, which to give either selects
# What things were like before each of these settings was there to choose, and the format that it
# came with.
_LATECOMERS = {"dividends": (False, 4), "bar_clock": ("utc", 4), "halts": (False, 5)}

# A forecast's rewards hold no noise, so values can travel fast and far, whatever the agent did.
# Small batches do as well as large ones.
_UNDER_FORECAST = {
    "gamma": 0.99,
    "n_step": 1,
    "tau": 0.3,
    "epsilon": 0.25,
    "noise_sigma": 0.05,
    "average_rate": 0.3,
    "envs": 256,
    "batch_size": 256,
}

_DAY = 86_400
_DAILY_HORIZON, _DAILY_EPISODE = 20, 64  # about a month and a quarter

CostBps = Annotated[float, Field(ge=0, le=10_000)]
CostPerUnit = Annotated[float, Field(ge=0, le=1e6)]
PointValue = Annotated[float, Field(gt=0, le=1e12)]
TickSize = Annotated[float, Field(ge=0, le=1e6), AfterValidator(lambda tick: round(tick, 15))]
SlippageTicks = Annotated[float, Field(ge=0, le=10_000)]
BorrowRate = Annotated[float, Field(ge=0, le=10)]


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Terms(TypedDict, total=False):
    """The settings that an instrument may have of its own."""

    cost_bps: CostBps
    cost_per_unit: CostPerUnit
    point_value: PointValue
    tick_size: TickSize
    slippage_ticks: SlippageTicks
    borrow_rate: BorrowRate


class Config(BaseModel):
    """The settings of a run. Each is a keyword here, a key in TOML, and a `--set key=value`.

    Raises:
        InputError: A key is unknown, or a value is of the wrong kind or out of range.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # The run.
    seed: int = _setting(0, "Fixes every random draw.", ge=0, lt=2**63)
    folds: int = _setting(3, "Walk-forward folds, unless refit is set.", ge=1, le=MOST_FOLDS)
    epochs: int = _setting(6, "Epochs a fold. Validation picks the one to keep.", ge=1, le=100_000)
    test_start: str | None = _setting(
        None, "When the first test starts. Unset, the tests take the last 30% of the bars."
    )
    test_end: str | None = _setting(
        None, "When the last test ends; a date includes its whole day. Later bars are not used."
    )
    refit: str | None = _setting(
        None, "How long each test lasts before a new agent is trained, such as 5y or 3mo."
    )
    train_span: str | None = _setting(
        None,
        "How far before its test an agent's training and validation reach. Unset, they take all "
        "earlier bars.",
    )

    # Trading.
    positions: tuple[Annotated[float, Field(ge=-MAX_POSITION, le=MAX_POSITION)], ...] = _setting(
        (-1.0, 0.0, 1.0),
        "The target positions to choose from. 0, 1 is long-only.",
        min_length=2,
        max_length=MAX_ACTIONS,
    )
    cost_bps: CostBps = _setting(1.0, "Cost of each unit traded, in basis points of its price.")
    cost_per_unit: CostPerUnit = _setting(0.0, "Further cost of each unit, in price points.")
    point_value: PointValue = _setting(1.0, "Money a price point of one unit, such as 50 for ES.")
    instruments: dict[str, Terms] = _setting(
        {},
        "Each instrument's own cost_bps, cost_per_unit, point_value, tick_size, slippage_ticks and "
        "borrow_rate, all in one currency.",
    )
    capital: float | None = _setting(
        None,
        "The money that the account starts with, of which returns are a share. Unset, it is "
        "1,000,000 if sizing is risk, and otherwise the worth of the largest positions at the "
        "first close.",
        ge=1e-9,
        le=1e18,
    )
    sizing: Literal["units", "risk"] | None = _setting(
        None,
        "Whether a target of 1 is one unit, or an equal share of the equity scaled by volatility. "
        "Unset, it is units for one instrument and risk for several.",
    )
    instrument_risk: float = _setting(
        0.15, "Under risk, how much a target of 1 moves its share in a year.", gt=0, le=10
    )
    volatility_target: float | None = _setting(
        None, "Under risk, the yearly volatility to scale the whole book to.", gt=0, le=10
    )
    max_leverage: float | None = _setting(
        None, "Under risk, the most that all positions may be worth, over the equity.", gt=0, le=1e6
    )
    brackets: bool = _setting(
        True,
        "Enforce each trade's stop, target and time limit. Under reward=forecast the default is "
        "off, unless training is given one of those three.",
    )
    horizon: int = _setting(
        200,
        "Bars ahead that the direction forecast looks, and that size the brackets. For daily and "
        "longer bars the default is 20 days.",
        ge=2,
        le=100_000,
    )
    target_multiple: float = _setting(
        1.0, "Distance to the target, in typical moves over the horizon.", gt=0, le=1000
    )
    stop_multiple: float = _setting(
        1.0, "Distance to the stop, in typical moves over the horizon.", gt=0, le=1000
    )
    time_limit: int | None = _setting(
        None, "Bars that a trade may last. Unset, it is the horizon.", ge=1, le=100_000
    )

    # The market's rules.
    session: str | None = _setting(
        None,
        "The hours in which orders fill, such as 09:30-16:00 America/New_York. Days and the clock "
        "features follow them. Unset, any bar will do, and days are UTC's.",
    )
    flat_at_close: bool = _setting(
        False, "Close every position at the close of each session's last bar."
    )
    tick_size: TickSize = _setting(
        0.0, "The smallest step of the price, on which stops and targets then lie. 0 is none."
    )
    slippage_ticks: SlippageTicks = _setting(0.0, "Ticks that each unit loses in every fill.")
    borrow_rate: BorrowRate = _setting(
        0.0, "The share of its worth that a short pays in a year, by the day. 0.03 is 3%."
    )
    roll_cost: bool = _setting(
        False, "Charge a position that is held through a futures roll for two fills."
    )
    daily_loss_limit: float | None = _setting(
        None,
        "The loss in a day that closes all positions until the next session. Under 1 it is a "
        "share of the capital, and otherwise money.",
        gt=0,
        le=1e18,
    )
    dividends: bool = _setting(
        True,
        "Count the dividends and splits that the data has: longs receive them, and shorts pay.",
    )
    halts: bool = _setting(True, "Fill nothing in a bar with no volume and an unchanged price.")

    # What the agent sees.
    bar_clock: Literal["exchange", "utc"] = _setting(
        "exchange",
        "Whether --bar counts from the session's open and a day has the exchange's date, or both "
        "go by midnight UTC.",
    )
    order_flow: Literal["data", "hidden"] = _setting(
        "data", "Hidden estimates order flow from the bars, even if the data has the true one."
    )
    select_features: bool = _setting(
        True,
        "Under realised rewards, start from the features that foretell returns in the training "
        "window, with the rest shut.",
    )
    bridge: Literal["on", "off", "held_out", "leak"] = _setting(
        "on",
        "Show the agent its own latest forecast of the price's direction. With held_out that "
        "is the fitted forecast's, which is out of sample in training too. Leak shows it the true "
        "future direction instead, as a control that only a study may run.",
    )
    eval_aux: Literal["live", "neutral"] = _setting(
        "live", "In backtests, show that forecast as in training (live), or even odds (neutral)."
    )
    aux_weight: float = _setting(
        1.0,
        "Scales the gradients of the side forecasts: direction, volatility and outcome. Adam "
        "nearly cancels a scale, so this acts mainly at zero, which freezes them, and through the "
        "clip.",
        ge=0,
        le=1e6,
    )

    # How much work an epoch is.
    envs: int = _setting(
        1024, "Environments that step together (256 under reward=forecast).", ge=1, le=2**20
    )
    rollout_steps: int = _setting(64, "Steps of each environment a cycle.", ge=3, le=4096)
    updates_per_cycle: int = _setting(25, "Updates after each rollout.", ge=1, le=4096)
    cycles_per_epoch: int = _setting(8, "Cycles between validations.", ge=1, le=100_000)
    batch_size: int = _setting(
        1024, "Transitions an update (256 under reward=forecast).", ge=1, le=2**17
    )
    episode_steps: int = _setting(
        512,
        "Steps an episode, and the most bars in a lane of validation. For daily and longer bars "
        "the default is 64.",
        ge=2,
        le=100_000,
    )
    replay_rollouts: int = _setting(4, "Rollouts that the replay ring holds.", ge=1, le=100_000)

    # Learning.
    reward: Literal["forecast", "per_bar", "per_trade"] = _setting(
        "forecast",
        "Pay the agent what a fitted forecast expects, less costs; or realised rewards: each bar's "
        "PnL, or a trade's whole PnL when it closes. To give hurdle or select_features makes the "
        "default per_bar.",
    )
    hurdle: float = _setting(
        2.0,
        "Under realised rewards, charged for each unit held a bar, in training and in picking an "
        "epoch, so that an edge that could be luck is not worth holding. It is in standard errors "
        "of the mean reward.",
        ge=0,
        le=1e6,
    )
    learning_rate: float = _setting(3e-4, "Adam's step size.", gt=0, le=1)
    gamma: float = _setting(0.97, "Discount a bar (0.99 under reward=forecast).", ge=0, lt=1)
    n_step: int = _setting(
        3, "Rewards summed before bootstrapping (1 under reward=forecast).", ge=1, le=256
    )
    tau: float = _setting(
        0.02,
        "Share that the target network moves an update (0.3 under reward=forecast).",
        gt=0,
        le=1,
    )
    huber_delta: float = _setting(5.0, "TD error beyond which the loss is linear.", gt=0, le=1e6)
    grad_clip: float = _setting(
        10.0, "Largest gradient norm, for the policy and the side forecasts apart.", gt=0, le=1e12
    )
    epsilon: float = _setting(
        0.1, "Chance of a random action in a rollout (0.25 under reward=forecast).", ge=0, le=1
    )
    noise_sigma: float = _setting(
        0.5,
        "First sigma of a noisy layer, times the root of its fan-in (0.05 under reward=forecast).",
        ge=0,
        le=100,
    )
    average_rate: float = _setting(
        0.1,
        "Share that the evaluated weights move to the trained ones a cycle (0.3 under "
        "reward=forecast).",
        gt=0,
        le=1,
    )

    def __init__(self, /, **settings: Any) -> None:
        if settings.keys() & GUARDS:
            settings.setdefault("reward", "per_bar")
        try:
            super().__init__(**_nested(settings))
        except ValidationError as problem:
            # One complaint a setting: a bad item in a list would also count as a missing one.
            errors = {error["loc"][:1]: error for error in reversed(problem.errors())}
            raise InputError(" ".join(map(_complaint, reversed(errors.values())))) from None

    def __hash__(self) -> int:
        return hash(tuple(value for name, value in self if name != "instruments"))

    @property
    def plan_bars(self) -> int:
        """A trade's time limit."""
        return self.time_limit or self.horizon

    @property
    def largest_position(self) -> float:
        return max(map(abs, self.positions))

    @property
    def is_paid_by_forecast(self) -> bool:
        return self.reward == "forecast"

    @property
    def has_forecast(self) -> bool:
        return self.is_paid_by_forecast or self.bridge == "held_out"

    def gives(self, term: str) -> bool:
        """Whether one of the `Terms` is above zero for any instrument."""
        return any([getattr(self, term), *(own.get(term) for own in self.instruments.values())])

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_write_it(cls, value: Any, info: ValidationInfo) -> Any:
        match info.field_name, value:
            case "positions", str():
                return value.strip("[]() ").replace(",", " ").split()
            case "bridge", _:
                word = str(value).lower()
                return {"true": "on", "false": "off"}.get(word, word)
            case str(name), _ if _is_optional(name) and str(value).lower() in ("none", "null"):
                return None
            case "test_start" | "test_end", _:
                return _moment(value)
            case "daily_loss_limit" | "borrow_rate", str() if value.strip().endswith("%"):
                return _share(value)
            case "session", _:
                return str(Hours.of(value))
            case "refit" | "train_span", _:
                return _period(value)
            case str(name), bool() if cls.model_fields[name].annotation is not bool:
                raise ValueError("it is not a switch")  # and would pass for the number 0 or 1
        return value

    @field_validator("instruments", mode="before")
    @classmethod
    def _tables_of_numbers(cls, tables: Any) -> Any:
        if isinstance(tables, str):  # as a summary's settings print
            with suppress(SyntaxError, ValueError):
                tables = ast.literal_eval(tables)
        if not isinstance(tables, Mapping) or not all(
            isinstance(table, Mapping) for table in tables.values()
        ):
            raise ValueError("write it like instruments.ES.point_value=50")
        if len({folded(str(name)) for name in tables}) < len(tables):
            raise ValueError("each instrument may be listed once")
        if any(isinstance(value, bool) for table in tables.values() for value in table.values()):
            raise ValueError("none of them is a switch")
        return {str(name): tables[name] for name in sorted(tables, key=str)}

    @field_validator("positions")
    @classmethod
    def _distinct(cls, positions: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(positions)) < len(positions):
            raise ValueError("each position may be listed once")
        return positions

    @model_validator(mode="after")
    def _returns_fit_a_rollout(self) -> Self:
        if self.rollout_steps < self.n_step + 2:
            raise ValueError("rollout_steps must be at least n_step + 2")
        return self

    @model_validator(mode="after")
    def _rules_are_whole(self) -> Self:
        if self.flat_at_close and not self.session:
            raise ValueError("flat_at_close needs a session, like 09:30-16:00 America/New_York")
        if self.gives("slippage_ticks") and not self.gives("tick_size"):
            raise ValueError("slippage_ticks needs a tick_size")
        return self


def fitted(config: Config, bar_seconds: int, instruments: int) -> Config:
    """With the defaults that depend on the data or on the reward. They still count as unset."""
    defaults: dict[str, Any] = {}
    if bar_seconds >= _DAY:
        horizon = max(round(_DAILY_HORIZON * _DAY / bar_seconds), 2)
        defaults = {"horizon": horizon, "episode_steps": _DAILY_EPISODE}
    if config.is_paid_by_forecast:
        defaults |= _UNDER_FORECAST | {"brackets": bool(config.model_fields_set & OF_BRACKETS)}
    values = defaults | stated(config)
    values["sizing"] = values.get("sizing") or ("risk" if instruments > 1 else "units")
    chosen = config.model_fields_set - (set() if config.sizing else {"sizing"})
    return Config.model_construct(chosen, **dict(config) | values)


def as_stored(settings: Mapping[str, Any]) -> Config:
    """The settings in a file, which is older than any that it lacks."""
    return Config(**before_their_time() | dict(settings))


def before_their_time(format_version: int = 1) -> dict[str, Any]:
    """The settings that this format lacks, as things then were."""
    return {key: value for key, (value, since) in _LATECOMERS.items() if format_version < since}


def defaulting(config: Config, **defaults: Any) -> Config:
    """With those settings, but for any that it states itself."""
    return Config(**defaults | stated(config))


def stated(config: Config) -> dict[str, Any]:
    return config.model_dump(exclude_unset=True)


def terms_of(config: Config, names: Iterable[str], term: str) -> list[float]:
    """One of the `Terms`, for each of those instruments."""
    own: dict[str, Any] = {folded(name): terms for name, terms in config.instruments.items()}
    return [own.get(folded(name), {}).get(term, getattr(config, term)) for name in names]


def _nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A key like instruments.ES.cost_bps goes on top of the table of instruments."""
    result: dict[str, Any] = {}
    for key in sorted(settings, key=lambda key: "." in key):
        tables = result.get("instruments", {})
        if (match := re.fullmatch(r"instruments\.(.+)\.(\w+)", key)) and isinstance(tables, dict):
            name, term = match[1].strip("\"'"), match[2]
            name = next((known for known in tables if folded(str(known)) == folded(name)), name)
            if isinstance(table := tables.get(name, {}), dict):
                result["instruments"] = tables | {name: table | {term: settings[key]}}
        else:
            result[key] = settings[key]
    return result


def _is_optional(name: str) -> bool:
    return Config.model_fields[name].default is None


def _moment(value: object) -> str:
    try:
        Moment.of(value)
    except ValueError:
        raise ValueError("write it like 1995-01-01, or 2025-03-01T14:30 in UTC") from None
    return str(value).strip()


def _share(percentage: str) -> float:
    with suppress(ValueError):
        if (share := float(percentage.strip()[:-1] + "e-2")) < 1:
            return share
    raise ValueError("write a percentage under 100, like 2%")


def _period(value: object) -> str:
    if not (match := PERIOD.fullmatch(str(value).strip().lower())):
        raise ValueError(
            "write 1 to 999 years, months, weeks, days or hours like 5y, 3mo, 2w, 10d or 6h"
        )
    return "".join(match.groups())


def _complaint(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a sentence with a remedy."""
    reason = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    if not error["loc"]:
        return f"The settings conflict: {reason}."
    key, value = error["loc"][0], error["input"]
    if key == "instruments" and len(error["loc"]) == 3:
        key = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            return (
                f"There is no setting {key}. Instruments have {', '.join(Terms.__annotations__)}."
            )
    if error["loc"][0] in Config.model_fields:
        reason = reason.replace("Input", "it").replace("Tuple", "it").replace("tuple", "list")
        return f"The setting {key} cannot be {value!r}: {reason}."
    if key == "vary":
        return "There is no setting 'vary'. Give a search its ranges with --vary."
    if isinstance(value, dict):
        return (
            f"Settings are top-level keys, so remove the heading [{key}]. An instrument's own go "
            "under one like [instruments.ES]."
        )
    if key.lower() == "seeds":  # its nearest name, seed, would quietly run another study
        return "There is no setting 'seeds'. Give a study its number of seeds with --seeds."
    if similar := get_close_matches(key.lower(), Config.model_fields, n=1):
        return f"There is no setting {key!r}. Did you mean {similar[0]}?"
    return f"There is no setting {key!r}. The settings are {', '.join(Config.model_fields)}."
