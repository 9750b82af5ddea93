"""Runs Python in a subprocess whose libcuda.so.1 is fake_driver.cpp.

A process keeps the first driver that it loads, which is why the fake needs one of its own.
"""

import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from foxhunt_rt.runtime.toolkit import Toolkit
from support import processes

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Settings:
    version: int = 13000  # of CUDA, as cuDriverGetVersion gives it
    capability: int = 90
    devices: int = 1  # at most 4
    memory: int = 80 << 30
    init_error: int = 0  # a CUresult for cuInit to fail with
    launch_delay_ms: int = 0
    faulty_launch: int = 0  # counting from 1, the kernel to end in a fault
    fault: int = 700  # the CUresult of every call after that: an illegal address


class Launch(NamedTuple):
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int
    arguments: list[bytes]


class Log:
    """What the fake driver has seen, in order."""

    def __init__(self, path: Path) -> None:
        self._lines = [line.split() for line in path.read_text().splitlines()]

    @classmethod
    def so_far(cls) -> "Log":
        """Read the log from inside the subprocess."""
        return cls(Path(os.environ["FAKE_CUDA_LOG"]))

    @property
    def launches(self) -> list[Launch]:
        """A captured launch counts each time its graph runs, and not when it is captured."""
        return [
            Launch(
                kernel,
                tuple(map(int, rest[:3])),
                tuple(map(int, rest[3:6])),
                int(rest[6]),
                [bytes.fromhex(argument) for argument in rest[7:]],
            )
            for kernel, *rest in self._of("launch")
        ]

    @property
    def kernels(self) -> list[str]:
        return [kernel for kernel, *_ in self._of("launch")]

    @property
    def calls(self) -> list[str]:
        """The driver functions that succeeded, but for cuCtxGetCurrent."""
        return [name for (name,) in self._of("call")]

    @property
    def failures(self) -> list[str]:
        return [f"{name}: {code}" for name, code in self._of("failure")]

    @property
    def images(self) -> list[str]:
        """The target of each loaded module: sm_90 for a cubin, compute_80 for PTX."""
        return [arch for (arch,) in self._of("image")]

    @property
    def waits(self) -> list[tuple[int, int]]:
        """The handles of each stream that waited for an event, and of that event's stream."""
        return [(int(waiter), int(awaited)) for waiter, awaited in self._of("wait")]

    @property
    def finished(self) -> list[int]:
        """The handle of each stream that the host waited for."""
        return [int(stream) for (stream,) in self._of("finish")]

    @property
    def events(self) -> list[str]:
        """How a thread waits for each that was made."""
        return [how for (how,) in self._of("event")]

    @property
    def overlaps(self) -> int:
        """How often a thread was launching a graph while another was."""
        return len(self._of("overlap"))

    def _of(self, kind: str) -> list[list[str]]:
        return [line[1:] for line in self._lines if line[:1] == [kind]]


@dataclass
class Run:
    returncode: int
    stdout: str
    stderr: str
    log: Log
    value: Any = None  # what the function returned

    @property
    def kernels(self) -> list[str]:
        """The names of the kernels launched, directly or by a graph, in order."""
        return self.log.kernels


class FakeDriver:
    """Every method's `settings` are the fields of Settings."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._library = folder / "libcuda.so.1"
        flags = ["-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
        include = f"-I{Toolkit.find().include_dir()}"
        source = HERE / "fake_driver.cpp"
        subprocess.run(["g++", *flags, include, source, "-o", self._library], check=True)

    def python(self, *arguments: str | Path, **settings: int) -> Run:
        """Run `python ARGUMENTS`, whatever comes of it."""
        log = self._new_file()
        environment = {
            "LD_PRELOAD": str(self._library),  # wins over an installed driver of the same soname
            "FAKE_CUDA_LOG": str(log),
        }
        for name, value in asdict(Settings(**settings)).items():
            environment[f"FAKE_CUDA_{name.upper()}"] = str(value)
        done = processes.python(*arguments, **environment)
        return Run(done.returncode, done.stdout, done.stderr, Log(log))

    def run(
        self, code: str | Callable[..., Any], *args: Any, failures: int | None = 0, **settings: int
    ) -> Run:
        """Run source text, or call a test file's top-level function with picklable `args`.

        It must succeed, and exactly `failures` driver calls must fail, unless that is None.
        """
        __tracebackhide__ = True
        mailbox = self._new_file()
        if isinstance(code, str):
            run = self.python("-c", code, **settings)
        else:
            run = self.python(*processes.post(mailbox, code, args), **settings)
        processes.require_success(run)
        if failures not in (None, len(run.log.failures)):
            raise AssertionError(f"expected {failures} failed driver calls: {run.log.failures}")
        if not isinstance(code, str):
            run.value = processes.collect(mailbox)
        return run

    def _new_file(self) -> Path:
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            return Path(file.name)
