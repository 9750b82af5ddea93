"""What every page has around its panels, and its file."""

from pathlib import Path

from foxhunt_rt.files import written_whole
from foxhunt_rt.report.markup import Content, Html, tag
from foxhunt_rt.results.outputs import REPORT

_NOTHING_LOADS = "default-src 'none'; style-src 'unsafe-inline'"


def document(kind: str, source: str, *body: Content) -> Html:
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_NOTHING_LOADS),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{kind}: {source}"),
        tag("style", Html(Path(__file__).with_name("style.css").read_text())),
    )
    header = tag("header", tag("b", "foxhunt_rt"), f"{kind}, on {source}")
    return tag("html", tag("head", head), tag("body", header, body), lang="en")


def write(folder: Path, page: Html) -> Path:
    with written_whole(folder / REPORT) as draft:
        # A path that the user gave need not be valid Unicode.
        draft.write_bytes(f"<!doctype html>\n{page.source}\n".encode(errors="replace"))
    return folder / REPORT
