"""Records in device memory: NumPy dtypes here, and the C++ structs that the build makes of them."""

from typing import Any

import numpy as np

from foxhunt_rt.layout import MAX_ACTIONS

RECORDS: list[np.dtype[np.void]] = []


def record(name: str, /, **fields: Any) -> np.dtype[np.void]:
    """Declare a C-aligned record. Launches match it to the kernel's struct by name and size."""
    RECORDS.append(np.dtype(list(fields.items()), align=True, metadata={"name": name}))
    named = sum(np.dtype(field).itemsize for field in fields.values())
    assert named == RECORDS[-1].itemsize, f"name the padding in {name}: NumPy would not copy it"
    return RECORDS[-1]


def single(dtype: np.dtype[np.void], /, **fields: Any) -> np.ndarray:
    """An array of one record. Fields left out are zero."""
    array = np.zeros(1, dtype)
    for name, value in fields.items():
        array[name] = value
    return array


# The settings of learning that kernels read.
RATES = ("epsilon", "gamma", "huber_delta", "learning_rate", "grad_clip", "tau", "average_rate")

# All that differs from job to job and from cycle to cycle, so that graphs are captured once.
JOB = record(
    "Job",
    seed=np.uint64,
    steps=np.int64,  # rollout steps stored so far
    updates=np.int64,
    hurdle=np.float64,  # taken off the reward for each unit held
    fold=np.uint32,
    reward_scale=np.float32,  # of a reward that is paid by the forecast
    n_step=np.int64,
    **dict.fromkeys(RATES, np.float64),
)

# An instrument's part of the training window.
SPAN = record(
    "Span",
    last_bar=np.int32,
    last_start=np.int32,  # the last bar from which a whole episode fits
    starts=np.int32,  # how many such bars there are, in this span and all before it
    spare=np.int32,
)

BAR = record(
    "Bar",
    open=np.float64,
    high=np.float64,
    low=np.float64,
    close=np.float64,
    adjustment=np.float64,  # puts the previous bar's prices in this bar's terms
    sigma=np.float64,  # trailing volatility of one bar's return, at this close
    # The rest are its `Conditions`.
    floor=np.float64,
    funding=np.float64,
    funding_within=np.float64,
    day=np.int32,
    is_shut=np.bool_,
    is_last=np.bool_,
    is_roll=np.bool_,
    spare=np.bool_,
)

# Each instrument has its own.
RULES = record(
    "Rules",
    positions=(np.float64, MAX_ACTIONS),
    largest_position=np.float64,
    cost_rate=np.float64,  # a unit costs this share of its price, plus cost_per_unit
    cost_per_unit=np.float64,
    slippage=np.float64,  # and loses these price points
    # A ratio of whole numbers, so that a level is the very float that its decimals are read as.
    tick_numerator=np.float64,  # zero for no tick
    tick_denominator=np.float64,
    borrow_rate=np.float64,  # a day
    loss_points=np.float64,  # a day may lose these, plus that share of the price; zero for no limit
    loss_share=np.float64,
    target_multiple=np.float64,
    stop_multiple=np.float64,
    root_horizon=np.float64,
    time_limit=np.int32,
    actions=np.int32,
    brackets=np.int32,
    per_trade=np.int32,  # shapes the reward of training alone
    roll_cost=np.int32,
    spare=np.int32,
)

# One environment, or one lane of a backtest, at the close of `bar`. All zero is a flat start.
# It is 128 bytes, which a thread moves sixteen at a time.
ACCOUNT = record(
    "Account",
    bar=np.int32,
    bars_left=np.int32,  # decisions that a backtest lane has still to make
    entry_bar=np.int32,
    instrument=np.int32,
    position=np.float64,
    day_loss=np.float64,  # as a share of the limit
    # The open trade, in price points.
    entry_price=np.float64,
    stop_price=np.float64,
    target_price=np.float64,
    basis=np.float64,  # what the position was bought for: gross PnL is position x price - basis
    costs=np.float64,
    best=np.float64,  # the extremes of its gross PnL at a close
    worst=np.float64,
    last_trade=np.float64,  # net PnL of the latest closed trade, fading
    # Running figures, in units of reward.
    last_reward=np.float64,
    mean_reward=np.float64,
    drawdown=np.float64,
    turnover=np.float64,
)

# What a backtest keeps of each bar.
DECISION = record(
    "Decision",
    target=np.float64,
    position=np.float64,
    pnl=np.float64,
    net_return=np.float64,
    p_up=np.float32,
    q=(np.float32, MAX_ACTIONS),
)

# A closed trade. A bar opens at most one, so a backtest files it under its entry bar.
TRADE = record(
    "Trade",
    side=np.int32,  # zero where no trade was opened
    exit_bar=np.int32,
    exit_reason=np.int32,
    spare=np.int32,
    entry_price=np.float64,
    exit_price=np.float64,
    stop_price=np.float64,
    target_price=np.float64,
    gross_pnl=np.float64,
    pnl=np.float64,
)

# Sizing by risk, which only the host does. Times are in seconds, and volatilities a year.
SIZING = record(
    "Sizing",
    instrument_risk=np.float64,
    volatility_target=np.float64,  # zero for none
    max_leverage=np.float64,  # infinite for none
    loss_share=np.float64,  # of the equity at a day's start; zero for no limit
    buffer=np.float64,  # the share by which a size may be off before it is put right
    memory=np.float64,  # of the book's own volatility
    patience=np.float64,  # how long an instrument with no bar still counts as trading
    year=np.float64,
    fewest_moves=np.float64,  # from which a volatility counts as known
)

# A bar's close, as sizing sees it.
MARK = record(
    "Mark",
    instrument=np.int32,
    bar=np.int32,
    time=np.float64,
    volatility=np.float64,  # zero while it is not known
    target=np.float64,
)

# An instrument's place in the book, as of its latest close.
HOLDING = record(
    "Holding",
    point_value=np.float64,
    time=np.float64,
    volatility=np.float64,
    target=np.float64,
    filled=np.float64,  # the latest target whose order could be filled
    stuck=np.float64,  # the units held, long or short, if its market is shut
    worth=np.float64,  # of one unit
    weight=np.float64,  # its worth over the equity, before the whole book is scaled
    scale=np.float64,  # the quantity for a target of 1
    order=np.float64,  # the quantity wanted from its next open on
)

BOOK = record(
    "Book",
    equity=np.float64,
    ruined=np.int32,
    moves=np.int32,  # steps through which it held anything
    day=np.int32,
    locked=np.int32,  # for the rest of that day, by its loss
    opening=np.float64,  # the equity at its start
    time=np.float64,
    breadth=np.float64,  # the sum of the squares of the instruments' targets over their number
    # Decayed sums over those steps.
    elapsed=np.float64,
    variance=np.float64,  # of the weights' return
    usual_breadth=np.float64,  # times the time
)

ADAM_ENTRY = record("AdamEntry", offset=np.int32, length=np.int32, group=np.int32, scale=np.float32)
