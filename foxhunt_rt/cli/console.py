"""Where the commands print. Nothing is read as markup, since users' paths pass through here."""

from typing import Any

from rich.console import Console
from rich.text import Text

from foxhunt_rt.formatting import printable


class _Harmless(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


stdout = _Harmless(markup=False, emoji=False, highlight=False)
stderr = _Harmless(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str = "", style: str | None = None) -> None:
    """One line, left for the terminal to wrap, so that a path in it can be copied whole."""
    stdout.print(text, style=style, soft_wrap=True)


def warn(warning: str) -> None:
    say(f"Warning: {warning}", "yellow")
