"""The page as Chromium lays it out. It has no scripts, so one in an outer page measures it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from report.pages import HOSTILE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
MEASURE = """<body><script>
function measure(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(each => each.open = true);
  const box = element => element.getBoundingClientRect();
  const sticksOut = part => {
    const inner = box(part), outer = box(part.ownerSVGElement);
    return inner.left < outer.left - 1 || inner.right > outer.right + 1;
  };
  document.body.textContent = JSON.stringify({
    text: page.body.innerText,
    foreign: all("script, img").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    clipped: all("svg text").filter(sticksOut).map(label => label.textContent),
    equity: all("svg[aria-label='Equity'] path.agent.bold").map(path => [
      box(path).width / box(path.ownerSVGElement).width, getComputedStyle(path).stroke,
    ]),
  });
}
</script><iframe width="%d" onload="measure(this)" srcdoc="%s"></iframe>"""


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
@pytest.mark.parametrize(
    ("kind", "width", "charts"), [("run", 400, 1), ("study", 1100, 2), ("paper", 400, 1)]
)
def test_chromium_draws_the_charts_and_shows_names_as_text(results, tmp_path, kind, width, charts):
    outer = tmp_path / "outer.html"
    outer.write_text(MEASURE % (width, html.escape((results / kind / "report.html").read_text())))
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, outer.as_uri()], capture_output=True, text=True, timeout=120)
    body = re.search(r"<body>(\{.*\})", done.stdout)
    assert body, done.stderr

    seen = json.loads(html.unescape(body[1]))
    assert (HOSTILE[:60] if kind == "paper" else HOSTILE) in seen["text"]  # as names are cut
    assert (seen["foreign"], seen["overflow"], seen["clipped"]) == (0, 0, [])
    assert seen["equity"] == [[pytest.approx(0.93, abs=0.02), "rgb(29, 95, 209)"]] * charts
