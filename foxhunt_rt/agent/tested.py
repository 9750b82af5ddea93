"""What tests showed, as an agent's file carries it: the yardstick for its live results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tested:
    """Of a fold's agent, its own test. Of a final agent, the folds' tests end to end.

    A step's return is its net cash PnL over the money that positions are sized from. In units that
    is the capital. Under sizing by risk it is the equity at the step's start, so returns compound.
    """

    bars: int  # steps of the common calendar
    mean_return: float
    return_std: float
    # The same from the sums of `blocks` stretches, so that it allows for serial dependence: the sum
    # of n steps, for n of a stretch or more, has root n times this. It has blocks - 1 degrees of
    # freedom, as the verdict's interval has.
    long_run_std: float
    blocks: int
    capital: float  # at the start
    trades: int  # closed
    instruments: int  # that had bars in the tests
