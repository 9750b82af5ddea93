"""`foxhunt-rt sample`."""

from datetime import date
from pathlib import Path

from foxhunt_rt.cli.console import say
from foxhunt_rt.workflows.sample import BARS, FIRST_DAY, SIGNALS, SYMBOLS, write_sample


def run(folder: Path, end: date) -> None:
    write_sample(folder, end)
    say(f"Bars: {folder / BARS}, {len(SYMBOLS)} instruments, weekdays from {FIRST_DAY} to {end}")
    say(f"Signal: {folder / SIGNALS}")
    say("All of it is made up, with edges far stronger than any real market's.")
