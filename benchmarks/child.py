"""One benchmark in a process of its own, which prepares at once and measures when told to.

Frameworks then share no memory or settings, they compile side by side, and a crash loses one
figure. Both ends of the pipe are here.
"""

import json
import os
import pkgutil
import select
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

PATIENCE_SECONDS = 300  # for each answer
DEFAULT_ENVIRONMENT = {
    "JAX_PLATFORMS": "cuda",  # or JAX would fall back to the CPU, and lose unfairly
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or the first JAX process would take the card
}


class ChildFailed(Exception):
    """The child's own traceback is on standard error."""


class Child:
    """Runs `target`, a "module:function" that takes `arguments` and returns a `Measure`."""

    def __init__(
        self, target: str, arguments: Sequence[object] = (), environment: Mapping[str, str] = {}
    ) -> None:
        folders = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        search_path = {"PYTHONPATH": os.pathsep.join(folders)}
        self._started = time.perf_counter()
        self._target = target
        self._process = subprocess.Popen(
            # -P keeps a checkout's foxhunt_rt/, which has no extensions, off the path.
            [sys.executable, "-P", "-X", "faulthandler", __file__, target, json.dumps(arguments)],
            env={**DEFAULT_ENVIRONMENT, **os.environ, **search_path, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def wait_until_ready(self) -> None:
        patience = max(self._started + PATIENCE_SECONDS - time.perf_counter(), 0)
        if not select.select([self._process.stdout], [], [], patience)[0]:
            raise self._hung()
        if not self._process.stdout.readline():
            raise self._died()

    def measure(self) -> float:
        """Return the figure, once the process has left the machine to the next."""
        try:
            answer, _ = self._process.communicate(b"\n", timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise self._hung() from None
        if not answer:
            raise self._died()
        return float(answer)

    def _hung(self) -> ChildFailed:
        self._process.kill()
        return ChildFailed(f"{self._target} gave no answer in {PATIENCE_SECONDS} s")

    def _died(self) -> ChildFailed:
        return ChildFailed(f"{self._target} ended with status {self._process.wait()}")


def serve(target: str, arguments: str) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is no answer
    measure = pkgutil.resolve_name(target)(*json.loads(arguments))
    print("ready", file=answers)
    if sys.stdin.readline():
        print(float(measure()), file=answers)
    os._exit(0)  # a framework can take seconds to tear itself down


if __name__ == "__main__":
    serve(*sys.argv[1:])
