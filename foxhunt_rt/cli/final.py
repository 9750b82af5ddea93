"""What `train --final` and `tune --final` say of their final agent."""

from pathlib import Path

from foxhunt_rt.cli.console import say, stdout, warn
from foxhunt_rt.evaluation.final import untested
from foxhunt_rt.results.final import read_final
from foxhunt_rt.results.outputs import AGENT, FINAL


def show_final(out: Path) -> None:
    final = read_final(out)
    say()
    say(f"Final agent: {out / FINAL / AGENT}", "bold")
    stdout.print(untested(final, "above"))
    for warning in final["warnings"]:
        warn(warning)
