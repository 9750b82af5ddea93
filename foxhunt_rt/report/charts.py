"""Marks and axes as inline SVG."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from foxhunt_rt.report.axes import Axis, Unit
from foxhunt_rt.report.marks import Mark
from foxhunt_rt.report.markup import Content, Html, tag


@dataclass(frozen=True)
class Frame:
    """A picture's size in pixels, and the margins about its marks."""

    width: int
    height: int
    left: int = 58
    right: int = 12
    top: int = 6
    bottom: int = 24


WIDE, LOW, HALF = Frame(960, 290), Frame(960, 160), Frame(464, 250, bottom=42)
_STRIP = Frame(560, 26, left=20, right=20, top=0, bottom=0)
_RULER = Frame(560, 18, left=20, right=20, top=0, bottom=20)
_ACROSS = Axis(-1, 1, {})
_LETTER = 8  # pixels, at most, of a tick's label


def chart(name: str, marks: Sequence[Mark], x: Axis, y: Axis | Unit, frame: Frame) -> Content:
    """With its legend. Given only a unit, the y axis fits the marks."""
    if not isinstance(y, Axis):
        y = Axis.around((mark.y for mark in marks), y)
    widest = max(map(len, y.ticks.values()), default=0)
    frame = replace(frame, left=max(frame.left, _LETTER * widest + 6))
    return legend(marks), _svg(name, frame, _grid(x, y, frame), _paths(marks, x, y, frame))


def strip(name: str, marks: Sequence[Mark], x: Axis) -> Html:
    """A chart for one row of a table, whose marks lie at y = 0. `ruler` heads the column."""
    return _svg(name, _STRIP, _paths(marks, x, _ACROSS, _STRIP))


def ruler(x: Axis) -> Html:
    return _svg("Scale", _RULER, _grid(x, _ACROSS, _RULER))


def legend(marks: Sequence[Mark]) -> Html:
    keys = (tag("li", tag("i", class_=mark.style), mark.label) for mark in marks if mark.label)
    return tag("ul", keys, class_="legend")


def _svg(name: str, frame: Frame, *parts: Content) -> Html:
    box = f"0 0 {frame.width} {frame.height}"
    return tag("svg", parts, viewBox=box, role="img", aria_label=name)


def _paths(marks: Sequence[Mark], x: Axis, y: Axis, frame: Frame) -> Iterator[Html]:
    for mark in marks:
        across = x.place(mark.x, frame.left, frame.width - frame.right)
        up = y.place(mark.y, frame.height - frame.bottom, frame.top)
        yield tag("path", class_=mark.style, d=mark.trace(across, up))


def _grid(x: Axis, y: Axis, frame: Frame) -> Iterator[Html]:
    right, floor = frame.width - frame.right, frame.height - frame.bottom
    for value, label in y.ticks.items():
        at = round(float(y.place(value, floor, frame.top)))
        yield tag("path", class_="grid", d=f"M{frame.left} {at}H{right}")
        yield tag("text", label, x=frame.left - 6, y=at + 4, text_anchor="end")
    for value, label in x.ticks.items():
        at = round(float(x.place(value, frame.left, right)))
        centre = min(at, frame.width - _LETTER * len(label) // 2)
        yield tag("path", class_="ticks", d=f"M{at} {floor}v5")
        yield tag("text", label, x=centre, y=floor + 17, text_anchor="middle")
    if x.title:
        yield tag("text", x.title, x=(frame.left + right) // 2, y=floor + 36, text_anchor="middle")
