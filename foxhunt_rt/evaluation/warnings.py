"""What a reader has to know before believing a result."""

from collections.abc import Iterator
from datetime import datetime

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Earnings
from foxhunt_rt.evaluation.figures import Figures, FoldSummary, merit
from foxhunt_rt.market.bars import Bars

FEW_TRADES = 100  # with fewer, a win rate's interval is more than ten points to either side
FEW_DAYS = 30  # with fewer, an annualised Sharpe ratio has a standard error above three


def about_inputs(bars: Bars, config: Config) -> Iterator[str]:
    yield from bars.warnings
    if config.cost_bps == config.cost_per_unit == 0:
        yield (
            "Costs are zero, so these results are better than any real trading would be. Set "
            "cost_bps or cost_per_unit."
        )


def about_size(config: Config) -> Iterator[str]:
    if config.largest_position != 1:
        yield (
            f"The largest position is {config.largest_position:g} units, and buy-and-hold "
            "is one unit on the same capital. So their returns differ by size as well as by "
            "skill: compare their Sharpe ratios."
        )


def about_account(figures: Earnings) -> Iterator[str]:
    if figures["ruined"]:
        yield (
            "The account was ruined: its equity fell to zero or below. The figures go on as if it "
            "could still trade, which it could not. Give it more capital, or smaller positions."
        )
    if figures["cash_pnl"] < 0 < (figures["sharpe"] or 0):
        yield (
            "The Sharpe ratio is positive although money was lost. It takes each bar's profit as a "
            "share of that bar's price, and the losses came when the price was high."
        )


def about_fold(fold: FoldSummary, config: Config) -> Iterator[str]:
    name = f"Fold {fold['fold']}"
    if fold["selected_features"] == []:
        yield f"{name}: no feature was selected, as none foretold returns in training beyond luck."
    if stays_out(fold):
        yield f"{name}: the agent stays out. It made no trades on validation or in its test."
        return
    kept = f"Epoch {fold['best_epoch']} was kept, and nothing suggests that it has an edge."
    if all(epoch["validation"]["mean_reward"] <= 0 for epoch in fold["epochs"]):
        yield f"{name}: no epoch had a positive net reward on validation. {kept}"
    elif all(merit(epoch, config) <= 0 for epoch in fold["epochs"]):
        yield f"{name}: no epoch's reward on validation cleared hurdle={config.hurdle:g}. {kept}"
    yield from about_test(f"{name}'s test", fold["test"])


def stays_out(fold: FoldSummary) -> bool:
    return not fold["validation"]["trades"] and not fold["test"]["trades"]


def why_flat(config: Config) -> str:
    """What keeps an agent of these settings out of the market, and what would let it in."""
    guards = {"hurdle=0": config.hurdle, "select_features=off": config.select_features}
    text = "An agent stays out unless training finds an edge that pays its costs"
    if lifted := [setting for setting, is_on in guards.items() if is_on]:
        return (
            f"{text} and is too large to be luck. More bars can show a smaller edge. One trained "
            f"with {' and '.join(lifted)} will also trade on what may be luck."
        )
    return f"{text}. Check cost_bps and cost_per_unit, or train for longer or on more bars."


def about_test(name: str, figures: Figures, orders: int = 0) -> Iterator[str]:
    """Many `orders` can resize a few long trades, and are as much evidence."""
    if figures["win_rate"] is None:
        yield f"{name} made no trades, so it has no win rate or Sharpe ratio."
        return
    if max(figures["trades"], orders) < FEW_TRADES:
        yield f"{name} made too few trades ({figures['trades']}) to tell skill from luck."
    span = datetime.fromisoformat(figures["end"]) - datetime.fromisoformat(figures["start"])
    if figures["sharpe"] is not None and span.days < FEW_DAYS:
        yield f"{name} spans under {FEW_DAYS} days, so its Sharpe ratio is mostly noise."
    if figures["win_rate"] > 0.5 and figures["cash_pnl"] < 0:
        yield f"{name} won most of its trades and still lost money: the losers were larger."
