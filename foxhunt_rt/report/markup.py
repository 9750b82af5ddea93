"""HTML and SVG in which every string is text. Only `tag` makes markup."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import TypeAlias

_VOID = {"meta"}


@dataclass(frozen=True)
class Html:
    source: str


Content: TypeAlias = Html | str | Iterable["Content"] | None


def tag(element: str, /, *children: Content, **attributes: object) -> Html:
    """`class_` is the attribute class, and `aria_label` is aria-label. None is left out."""
    opening = element + "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{opening}>" + ("" if element in _VOID else f"{_source(children)}</{element}>"))


def _source(content: Content) -> str:
    match content:
        case None:
            return ""
        case Html():
            return content.source
        case str():
            return escape(content)
        case _:
            return "".join(map(_source, content))


def table(head: Iterable[Content], rows: Iterable[Iterable[Content]], style: str = "") -> Html:
    """The first cell of a row names it."""
    titles = [tag("th", title) for title in head]
    body = (tag("tr", tag("th", name), (tag("td", c) for c in cells)) for name, *cells in rows)
    parts = tag("thead", tag("tr", titles)) if titles else None, tag("tbody", body)
    return tag("div", tag("table", parts, class_=style or None), class_="scrolls")


def panel(title: str, body: Content, caption: str = "") -> Html:
    return tag("figure", tag("h3", title), body, tag("figcaption", caption) if caption else None)


def pair(*panels: Content) -> Html:
    return tag("div", panels, class_="pair")


def absent(reason: str) -> Html:
    return tag("p", reason, class_="absent")
