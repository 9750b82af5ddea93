"""The state from which a trader starts. Nothing is saved yet, so a refusal changes nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from foxhunt_rt.agent.reuse import check_bar_size
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.catching_up import CatchUp
from foxhunt_rt.workflows.paper.history import as_named_in
from foxhunt_rt.workflows.paper.ownership import taken_over
from foxhunt_rt.workflows.paper.state import State
from foxhunt_rt.workflows.paper.trading import Trading
from foxhunt_rt.workflows.paper.warming import begin


class Opening(NamedTuple):
    state: State
    arrears: CatchUp | None
    notices: tuple[str, ...]  # to log once, unlike the state's warnings


def open_state(
    trading: Trading,
    stored: State | None,
    names: Sequence[str],
    history: Universe | None,
    catch_up: bool,
) -> Opening:
    """If `stored` is another agent's, this one takes it over."""
    setup, notices = trading.setup, []
    takes_over = stored is not None and stored.agent != setup.digest
    if history:
        check_bar_size(setup.checkpoint, history.first)
        history = as_named_in(stored, history) if stored else history
    elif takes_over or catch_up:
        subject = "Catching up" if catch_up else "A new agent"
        raise InputError(f"{subject} needs --history, with the bars up to the latest.")

    state = stored or begin(setup, names, None if catch_up else history)
    if history and takes_over:
        state, notice = taken_over(setup, state, history)
        notices.append(notice)
    arrears = CatchUp(trading, history, state) if history and catch_up else None
    state = replace(arrears.state if arrears else state, bar_seconds=setup.clock.bar_seconds)
    return Opening(state, arrears, tuple(notices))
