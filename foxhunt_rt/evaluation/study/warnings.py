"""What a reader has to know before believing a study."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.skill import ForecastSummary, could_have_found, is_beyond_luck
from foxhunt_rt.evaluation.study.summary import Arm, ArmSummary, Comparison, Failure
from foxhunt_rt.evaluation.warnings import FEW_DAYS, FEW_TRADES, why_flat

_ARMS_NAMED = 6


def about_settings(arms: Sequence[Arm], about: Callable[[Config], Iterable[str]]) -> Iterator[str]:
    """Each warning once, with the arms that it is of unless that is all of them."""
    found: dict[str, list[str]] = defaultdict(list)
    for arm in arms:
        for warning in about(arm.config):
            found[warning].append(arm.name)
    for warning, names in found.items():
        yield warning if len(names) == len(arms) else f"In {_arms(names)}: {warning}"


def about_study(
    arms: Sequence[ArmSummary], failures: Sequence[Failure], days: int, featureless: Sequence[str]
) -> Iterator[str]:
    """`featureless` names the arms for which no fold selected a feature."""
    if failures:
        first = failures[0]
        yield (
            f"Jobs that failed: {len(failures):,}, first arm {first['arm']!r}, seed "
            f"{first['seed']}, fold {first['fold']} ({first['error']}). Their seeds are left out, "
            "which flatters an arm that fails on its bad ones. The same command with --resume "
            "tries them again."
        )
    if days < FEW_DAYS:
        yield (
            f"The tests span {days} days. With under {FEW_DAYS}, Sharpe ratios are mostly noise, "
            "and the intervals cannot see a dependence between days."
        )
    if featureless:
        yield (
            f"No feature was selected in any fold of {_arms(featureless)}, as none foretold "
            "returns in training beyond luck. So the bridge, order flow and whatever else acts "
            "through the features had little to work with. To test them regardless, set "
            "select_features=off."
        )
    idle: dict[str, list[str]] = defaultdict(list)
    for arm in arms:
        if arm["trades"] == 0:
            idle[why_flat(Config(**arm["config"]))].append(arm["name"])
    for why, names in idle.items():
        yield (
            f"No seed of {_arms(names)} made a trade. Such an arm earns zero, so it beats any that "
            f"loses money, with no skill. {why}"
        )
    for arm in arms:
        if arm["trades"] and arm["trades"] < FEW_TRADES:
            yield (
                f"Arm {arm['name']!r} made too few trades ({arm['trades']:.3g} a seed) for one "
                "seed to tell skill from luck."
            )


def about_forecasts(forecasts: Mapping[str, Sequence[ForecastSummary]]) -> Iterator[str]:
    """Each fold's, by the name of each arm that has any."""
    if forecasts:
        yield (
            f"All the seeds of {_arms([*forecasts])} share one forecast a fold. They vary only the "
            "agent's first weights, episodes and exploration, so their agreement says nothing of "
            "the forecast's own luck."
        )
    blind: dict[str, list[str]] = defaultdict(list)
    for name, own in forecasts.items():
        if not any(is_beyond_luck(each["skill"]) for each in own):
            blind[could_have_found(own[-1])].append(name)
    for reach, names in blind.items():
        yield f"The forecast of {_arms(names)} found no edge beyond luck in any fold. {reach}"


def about_accounts(arms: Sequence[ArmSummary]) -> Iterator[str]:
    if ruined := [arm["name"] for arm in arms if arm["ruined"]]:
        yield (
            f"Seeds of {_arms(ruined)} were ruined: their equity fell to zero or below. In "
            "units, the figures go on as if they could still trade. Take smaller positions."
        )
    reference = arms[0]["capital"]
    if unlike := [
        arm["name"] for arm in arms if reference and arm["capital"] not in (None, reference)
    ]:
        yield (
            f"The capital of {_arms(unlike)} is not the reference's. The same trades then give "
            "another total return, so a verdict on it may come from size and not from skill."
        )


def about_controls(arms: Sequence[ArmSummary], on_money: Sequence[Comparison]) -> Iterator[str]:
    controls = set() if arms[0]["leak"] else {arm["name"] for arm in arms if arm["leak"]}
    for each in on_money:
        if each["arm"] in controls and each["verdict"] != "helps":
            yield (
                f"Arm {each['arm']!r} was shown the future, and even that was not found to help. "
                "So this study could not have found that the bridge helps. Give it more bars, "
                "seeds or training, or set hurdle=0 if the control seldom trades."
            )


def _arms(names: Sequence[str]) -> str:
    named = ", ".join(map(repr, names[:_ARMS_NAMED]))
    more = f" and {len(names) - _ARMS_NAMED:,} more" if len(names) > _ARMS_NAMED else ""
    return f"arm{'s' if len(names) > 1 else ''} {named}{more}"
