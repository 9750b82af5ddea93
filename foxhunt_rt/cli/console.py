"""Where the commands print. Nothing is read as markup, since users' paths pass through here."""

from rich.console import Console

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str = "", style: str | None = None) -> None:
    """One line, left for the terminal to wrap, so that a path in it can be copied whole."""
    stdout.print(text, style=style, soft_wrap=True)


def warn(warning: str) -> None:
    say(f"Warning: {warning}", "yellow")
