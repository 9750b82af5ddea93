"""What `train --final` and `tune --final` say of their final agent."""

from pathlib import Path

from foxhunt_rt.cli.console import say, stdout, warn
from foxhunt_rt.formatting import assignments, minute
from foxhunt_rt.results.final import read_final
from foxhunt_rt.results.outputs import AGENT, FINAL


def show_final(out: Path) -> None:
    final = read_final(out)
    say()
    say(f"Final agent: {out / FINAL / AGENT}", "bold")
    chosen = f", with {assignments(final['chosen'])}" if "chosen" in final else ""
    stdout.print(
        f"It was fitted on the bars from {minute(final['start'])} to {minute(final['end'])} UTC"
        f"{chosen}. So it is untested: the tests above speak for the method, and not for this "
        "agent. Only later bars can test it, in a backtest or in paper trading."
    )
    for warning in final["warnings"]:
        warn(warning)
