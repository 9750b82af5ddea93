"""Time foxhunt_rt beside its peers, on one GPU. The peers need JAX, PyTorch, cuda.core and CuPy.

Each figure comes from a process of its own. They prepare side by side, and are then timed one at a
time. A failure costs only its own figure, and makes the exit status 1.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # which python -P leaves out

from child import Child, ChildFailed
from foxhunt_rt.runtime import Device, DeviceUnavailable
from report import Report, duration
from workloads import Entry, Workload, workloads


class Run:
    def __init__(self, report: Report) -> None:
        self.failures: list[str] = []
        self._report = report
        self._started = time.perf_counter()

    def wave(self, members: list[Workload]) -> None:
        """Start every entry of these workloads, wait until all are idle, and time each in turn."""
        with ExitStack() as children:
            started = [
                (workload, entry, children.enter_context(Child(entry.target, entry.arguments)))
                for workload in members
                for entry in workload.entries
            ]
            ready = [entrant for entrant in started if self._prepared(*entrant)]
            for entrant in ready:
                self._measure(*entrant)

    def _prepared(self, workload: Workload, entry: Entry, child: Child) -> bool:
        try:
            child.wait_until_ready()
        except ChildFailed as problem:
            self._fail(workload, entry, problem)
            return False
        return True

    def _measure(self, workload: Workload, entry: Entry, child: Child) -> None:
        try:
            microseconds = child.measure()
        except ChildFailed as problem:
            self._fail(workload, entry, problem)
        else:
            self._report.add(workload, entry, microseconds)
            self._log(workload, entry, duration(microseconds))

    def _fail(self, workload: Workload, entry: Entry, problem: ChildFailed) -> None:
        self.failures.append(f"{workload.name} ({entry.context or entry.side})")
        self._log(workload, entry, f"FAILED: {problem}")

    def _log(self, workload: Workload, entry: Entry, news: str) -> None:
        elapsed, name = time.perf_counter() - self._started, entry.context or entry.side
        print(f"[{elapsed:4.0f} s] {workload.name:<15}{name:<15}{news}", file=sys.stderr)


def parse(everything: list[Workload]) -> tuple[list[Workload], bool]:
    """The workloads that the command line asks for, and whether it asks for JSON."""
    names = [workload.name for workload in everything]
    sides = sorted({entry.side for workload in everything for entry in workload.entries})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print only JSON, in microseconds")
    for flag, metavar, choices in (("--only", "WORKLOAD", names), ("--side", "SIDE", sides)):
        help_text = f"run only these, of: {', '.join(choices)}"
        parser.add_argument(
            flag, nargs="+", choices=choices, default=choices, metavar=metavar, help=help_text
        )
    options = parser.parse_args()

    chosen = [
        replace(workload, entries=entries)
        for workload in everything
        if workload.name in options.only
        and (entries := [entry for entry in workload.entries if entry.side in options.side])
    ]
    if not chosen:
        parser.error("none of those sides runs any of those workloads")
    return chosen, options.json


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        chosen, as_json = parse(workloads(Path(scratch)))
        try:
            report = Report(Device().name, chosen)
        except DeviceUnavailable as problem:
            sys.exit(f"The benchmarks need a GPU: {problem}")

        run = Run(report)
        run.wave([workload for workload in chosen if not workload.host_bound])
        for workload in chosen:
            if workload.host_bound:
                run.wave([workload])

    print(json.dumps(report.results) if as_json else report.table())
    if run.failures:
        sys.exit(f"These failed, with the tracebacks above: {', '.join(run.failures)}")


if __name__ == "__main__":
    main()
