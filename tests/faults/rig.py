"""Real processes to harm, and ways to see what they left."""

import multiprocessing
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import foxhunt_rt
from foxhunt_rt.cli.main import main
from support.runs import TINY, market

PATIENCE = 120  # seconds after which a test that would hang fails
SETTINGS = {
    "train": TINY | {"folds": 3, "epochs": 1},
    "study": TINY | {"folds": 2, "epochs": 1, "seeds": 1},
}
ENDLESS = "--set=cycles_per_epoch=100000"
PROGRAM = [sys.executable, "-m", "foxhunt_rt"]

# Its children start with the imports done, and with no thread or device of this process.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["foxhunt_rt.api", "scipy.signal", "scipy.stats"])


def perform(command, out, device="cpu", data=None, **changes):
    data = market() if data is None else data
    return getattr(foxhunt_rt, command)(data, out, device=device, **SETTINGS[command] | changes)


def line_of(command, data, out):
    """The arguments with which the shell does what `perform` does."""
    settings = (
        f"--{key}={value}" if key == "seeds" else f"--set={key}={value}"
        for key, value in SETTINGS[command].items()
    )
    return [command, str(data), "--out", str(out), "--device=cpu", *settings]


@contextmanager
def started(arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, *arguments], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def killed_before(pattern, *arguments, event="os.rename"):
    """Run a command, which gets a kill -9 just before it does `event` to such a path."""
    process = FORKS.Process(target=_doomed, args=(event, pattern, [*map(str, arguments)]))
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == -signal.SIGKILL


def _doomed(fatal, pattern, arguments):
    def watch(event, details):
        paths = (Path(each) for each in details if isinstance(each, str | Path))
        if event == fatal and any(path.match(pattern) for path in paths):
            signal.raise_signal(signal.SIGKILL)

    sys.addaudithook(watch)
    main(arguments)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def files_of(folder):
    """Hidden ones too."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def stamps_of(folder):
    """These change if a file is written again, even with the same bytes."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.*")}
