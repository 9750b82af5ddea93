"""The commands and their options. Each imports its module when run, so `--help` stays quick."""

import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option, Typer

from foxhunt_rt.cli import options, streams
from foxhunt_rt.cli.process import short_lived
from foxhunt_rt.cli.resuming import end_at_ctrl_c, resume_command
from foxhunt_rt.cli.settings import read_arms, read_vary
from foxhunt_rt.errors import DeviceFault, InputError, JobError, WriteError
from foxhunt_rt.files import user_path
from foxhunt_rt.formatting import printable

app = Typer(
    help="Train a DQN trading agent on your own bars, and test it walk-forward.",
    epilog="With no data at hand, start with `foxhunt-rt sample data` and docs/tutorial.md.",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
def sample(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the two files.")],
    end: Annotated[
        datetime, Option(metavar="DATE", formats=["%Y-%m-%d"], help="The last day.")
    ] = "2024-12-31",  # type: ignore[assignment]
) -> None:
    """Write made-up daily bars and a signal, to try things on.

    Their edges are far stronger than any real market's. A later --end adds days to the same
    history, as a vendor would.
    """
    from foxhunt_rt.cli.sample import run

    run(user_path(folder, "DIR"), end.date())


@app.command()
@options.grouped
def inspect(
    data: options.Data,
    as_json: Annotated[bool, Option("--json", help="Print only JSON.")] = False,
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Show how the data is read, and whether it is enough to train on."""
    from foxhunt_rt.cli.inspect import run

    run(reading.of(data), settings.read(), as_json)


@app.command()
@options.grouped
def train(
    data: options.Data,
    out: options.Out,
    resume: options.Resume = False,
    final: options.Final = False,
    folds: options.Folds = None,
    epochs: options.Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Train, validate and test an agent for each walk-forward fold."""
    given = settings.read(folds=folds, epochs=epochs, seed=seed)
    _wake(device, for_a_crowd="folds" in given or "refit" in given)
    from foxhunt_rt.cli.train import run

    run(reading.of(data), user_path(out, "--out"), given, device, resume, final)


@app.command()
@options.grouped
def backtest(
    agent: options.Agent,
    data: options.Data,
    out: options.Out,
    start: Annotated[
        str | None, Option(metavar="TIME", help="The first bar, in UTC unless it has an offset.")
    ] = None,
    end: Annotated[
        str | None, Option(metavar="TIME", help="The last bar. A date includes its whole day.")
    ] = None,
    device: options.Device = "auto",
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Trade a trained agent through some bars, starting flat.

    Bars before --start warm up the features. Settings default to the agent's own, and only the
    costs, the market's rules, the sizing, the brackets and eval_aux may change.
    """
    _wake(device, for_a_crowd=False)
    from foxhunt_rt.cli.backtest import run

    read = reading.of(data)
    run(
        user_path(agent, "AGENT"),
        read,
        user_path(out, "--out"),
        start,
        end,
        settings.read(),
        device,
    )


@app.command()
@options.grouped
def simulate(
    targets: Annotated[
        str, Argument(metavar="TARGETS", help="A table of time, target and perhaps symbol.")
    ],
    data: options.Data,
    out: options.Out,
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Put your own strategy through the agent's simulator.

    A target is the position that you want: in units for one instrument, and by risk for several.
    Its time is the start of the bar at whose close it is decided, and it holds until the next.
    Brackets are off unless you set them.
    """
    from foxhunt_rt.cli.simulate import run

    run(targets, data, user_path(out, "--out"), settings.read(), reading)


@app.command()
@options.grouped
def study(
    data: options.Data,
    out: options.Out,
    resume: options.Resume = False,
    arms: Annotated[
        list[str] | None,
        Option("--arm", metavar="NAME:KEY=VALUE,...", help="An arm. The first is the reference."),
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Seeds an arm. Default: 8.")] = None,
    scheduler: options.Scheduler = None,
    folds: options.Folds = None,
    epochs: options.Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Say whether a change of settings helps, over many seeds.

    An arm is a set of settings, and each helps, hurts, or cannot be told from the first. By default
    they are baseline and bridge: the agent without and with sight of its own forecast of the
    price's direction. It exits 1 if a job failed.
    """
    if scheduler is None:
        _wake(device)
    from foxhunt_rt.cli.study import run

    given = settings.read(folds=folds, epochs=epochs, seed=seed)
    read = reading.of(data)
    finished = run(
        read, user_path(out, "--out"), given, read_arms(arms), seeds, device, scheduler, resume
    )
    raise Exit(0 if finished else 1)


@app.command()
@options.grouped
def tune(
    data: options.Data,
    out: options.Out,
    resume: options.Resume = False,
    final: options.Final = False,
    trials: Annotated[int | None, Option(metavar="N", help="Trials a fold. Default: 50.")] = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUES", help="A range, LOW..HIGH, or choices, A,B. May be repeated."),
    ] = None,
    scheduler: options.Scheduler = None,
    folds: options.Folds = None,
    epochs: options.Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Search for good settings, without seeing the test.

    Each fold ranks the trials on its own past, and only its winner is tested. With no --vary, the
    rates of learning and exploring are searched. Costs, seeds and test windows cannot be varied.
    """
    if scheduler is None:
        _wake(device)
    from foxhunt_rt.cli.tune import run

    given, folder = settings.read(folds=folds, epochs=epochs, seed=seed), user_path(out, "--out")
    run(reading.of(data), folder, given, read_vary(vary), trials, device, scheduler, resume, final)


@app.command()
@options.grouped
def paper(
    agent: options.Agent,
    state: Annotated[Path, Option(metavar="DIR", help="A new folder, or this agent's, to go on.")],
    history: Annotated[
        list[str] | None,
        Option(metavar="DATA...", help="Bars to warm up on or, with --catch-up, to go on from."),
    ] = None,
    more_history: Annotated[list[str] | None, Argument(metavar="DATA", hidden=True)] = None,
    catch_up: Annotated[
        bool,
        Option("--catch-up", help="Trade the history's new bars, and print the orders to place."),
    ] = False,
    retrained: Annotated[
        bool,
        Option("--retrained", help="Let AGENT take over the state, with its account and journal."),
    ] = False,
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Run an agent on new bars, and keep a journal of it. It places no orders.

    With --catch-up it is a daily job, which takes the new bars from --history. A live feed sends
    JSON bars to standard input, and gets a JSON decision for each. The same command goes on where
    it stopped.
    """
    from foxhunt_rt.cli.paper import run

    if more_history and not history:
        raise InputError(f"Bars to warm up on go after --history: --history {more_history[0]}.")
    data = [*(history or ()), *(more_history or ())]
    paths = user_path(agent, "AGENT"), user_path(state, "--state")
    run(*paths, data, settings.read(), reading, catch_up=catch_up, retrained=retrained)


@app.command()
def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The --out of a finished command, or paper's --state.")
    ],
) -> None:
    """Build report.html from results, or from paper trading."""
    from foxhunt_rt.cli.report import run

    run(user_path(folder, "DIR"))


@app.command()
def export(
    agent: options.Agent,
    out: Annotated[Path, Option(metavar="FILE", help="The ONNX file to write.")],
) -> None:
    """Write an agent's network as an ONNX model, to run elsewhere."""
    from foxhunt_rt.cli.export import run

    run(user_path(agent, "AGENT"), user_path(out, "--out"))


@app.command()
@options.grouped
def smoke(
    data: Annotated[
        list[str] | None, Argument(metavar="DATA", help="Bars. Default: a planted market.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the run's files here.")] = None,
    folds: options.Folds = None,
    epochs: options.Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    *,
    settings: options.Settings,
    reading: options.Reading,
) -> None:
    """Check the system with a small run.

    By default that is one fold of three epochs. It also screens H6, the question of whether an
    agent wins more trades when shown its own forecast of the price's direction. It exits 1 only if
    the system is broken.
    """
    _wake(device)
    from foxhunt_rt.cli.smoke import run

    read = reading.of(data) if data else None
    given = settings.read(folds=folds, epochs=epochs, seed=seed)
    raise Exit(0 if run(read, out and user_path(out, "--out"), given, device) else 1)


@app.command()
def doctor() -> None:
    """Check the installation, the driver and each GPU."""
    from foxhunt_rt.cli.doctor import run

    raise Exit(0 if run() else 1)


def sole_command(program: Sequence[str] = ("foxhunt-rt",)) -> None:
    """`main`, for a process that does nothing else."""
    with short_lived():
        main(program=program)


@streams.guarded()
def main(arguments: list[str] | None = None, program: Sequence[str] = ("foxhunt-rt",)) -> None:
    """Bad input exits 2, and a failure of the machine or of training exits 1, with one message.

    A caller that gives `arguments` keeps its process after a Ctrl-C.
    """
    command = partial(_run, arguments)
    resume = resume_command(program, sys.argv[1:] if arguments is None else arguments)
    try:
        if resume and arguments is None:
            end_at_ctrl_c(command, resume)
        else:
            command()
    except InputError as problem:
        _fail(problem, 2)
    except (WriteError, DeviceFault) as problem:
        _fail(f"{problem} Then go on with:\n{resume}" if resume else problem, 1)
    except Exception as problem:
        from foxhunt_rt.runtime import CudaError

        if isinstance(problem, CudaError | FloatingPointError | JobError | MemoryError | OSError):
            _fail(problem, 1)
        raise


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="foxhunt-rt")
    except SystemExit as ending:
        if not ending.code:
            streams.check_output(needs_reader=False)
        raise


def _wake(device: str, *, for_a_crowd: bool = True) -> None:
    """Comes before a command's imports, so that the GPU starts up during them and the reading."""
    from foxhunt_rt.ops.devices import wake_device

    wake_device(device, for_a_crowd=for_a_crowd)


def _fail(problem: Exception | str, status: int) -> NoReturn:
    print(printable(f"Error: {problem}"), file=sys.stderr)
    sys.exit(status)
