"""The arguments and options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foxhunt_rt.cli.settings import read_settings

if TYPE_CHECKING:
    from foxhunt_rt.workflows.reader import Reader

Data = Annotated[
    list[str], Argument(metavar="DATA", help="Files or folders of bars, trades or quotes.")
]
Agent = Annotated[
    Path, Argument(metavar="AGENT", help="An agent.safetensors, from RUN/final or RUN/fold-K.")
]
Out = Annotated[Path, Option(metavar="DIR", help="A folder that holds no results yet.")]
Resume = Annotated[
    bool, Option("--resume", help="Go on with the work in --out, and keep what it finished.")
]
Final = Annotated[
    bool,
    Option("--final", help="Also fit an agent on all the bars, to trade with. It has no test."),
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers run the jobs.")
]

Folds = Annotated[int | None, Option(metavar="N", help="Walk-forward folds.")]
Epochs = Annotated[int | None, Option(metavar="N", help="Epochs a fold.")]
Seed = Annotated[int | None, Option(metavar="S", help="Fixes every random draw.")]


@dataclass(frozen=True)
class Settings:
    config: Annotated[
        Path | None, Option("--config", metavar="FILE.toml", help="Settings, as top-level keys.")
    ] = None
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="A setting, such as cost_bps=2. May be repeated."
        ),
    ] = None

    def read(self, **flags: int | None) -> dict[str, Any]:
        return read_settings(self.config, self.assignments, **flags)


@dataclass(frozen=True)
class Reading:
    """The options of `load_universe`."""

    symbols: Annotated[
        list[str] | None,
        Option(metavar="all|A,B", help="Several instruments, to trade as a portfolio."),
    ] = None
    symbol: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="One instrument, or a futures root such as ES."),
    ] = None
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="The zone of the data's times, where they state none."),
    ] = None
    stamped: Annotated[
        str, Option(metavar="start|end", help="Whether a row's time is its bar's start or end.")
    ] = "start"
    bar: Annotated[
        str | None, Option(metavar="SIZE", help="The size of bar to make, such as 15m.")
    ] = None
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
    ] = None
    columns: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Which column is which: time=Stamp,volume=7, or all in order: time,price,size.",
        ),
    ] = None
    signals: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Your own inputs, stamped when known. May be repeated."),
    ] = None
    signal_lag: Annotated[
        str | None, Option(metavar="SPAN", help="How much later they may be used, such as 1d.")
    ] = None
    signal_columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Signals among the bars' own columns.")
    ] = None
    funding: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Funding rates of perpetuals: a file or a folder."),
    ] = None

    @property
    def last_symbol(self) -> str | None:
        return self.symbol[-1] if self.symbol else None

    def of(self, data: list[str]) -> "Reader":
        """Reading can take long, so a command puts it off until its other arguments have passed."""
        from foxhunt_rt.cli.console import warn
        from foxhunt_rt.market.load_universe import load_universe

        if self.symbol and len(self.symbol) > 1:
            warn(
                f"--symbol was given {len(self.symbol)} times, and only {self.last_symbol} is "
                f"taken. For a portfolio, pass --symbols {','.join(self.symbol)}."
            )
        options: dict[str, Any] = vars(self) | {"symbol": self.last_symbol}
        for name in ("symbols", "signal_columns"):
            options[name] = ",".join(options[name]) if options[name] else None
        return partial(load_universe, data, **options)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a keyword parameter that is a dataclass stand for its fields, each an option."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    parameters = [each for name, each in own.items() if name not in groups]
    parameters += [
        each for group in groups.values() for each in signature(group).parameters.values()
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
