"""Follows docs/tutorial.md in an empty folder, on the device that a reader would get."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from report.pages import Page, rows_of

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
PRELUDE = f'foxhunt-rt() {{ {shlex.quote(sys.executable)} -m foxhunt_rt "$@"; }}\n'


def follow(page, folder):
    """Run each block of code. A block of text is an excerpt of what the one before it printed."""
    printed = ""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "text":
            for line in block.splitlines():
                assert wording(line) in wording(printed), f"{line}\nis not in\n{printed}"
            continue
        commands = {"sh": ["bash", "-ec", PRELUDE + block], "python": [sys.executable, "-c", block]}
        done = subprocess.run(
            commands[language],
            cwd=folder,
            env=os.environ | {"COLUMNS": "80"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        printed = done.stdout
        assert done.returncode == 0, block + printed


def wording(text):
    """Without what another processor may change: figures, sides of orders, and widths.

    The first agent's lead over momentum is near the edge of luck, so a verdict may name it or not.
    """
    text = text.replace(", momentum and", " and")
    text = re.sub(r"[-+]?\d[\d,.]*|\b(buy|sell|hold)\b(?!-)", "#", text)
    return " ".join(text.replace("─", "").split())


def read(path):
    return json.loads(path.read_text())


def test_the_tutorial_runs_and_what_it_says_is_true(tmp_path):
    """It is one test, so that parallel workers do not each follow the page."""
    follow(PAGE.read_text(), tmp_path)
    plain, informed, rule = (
        read(tmp_path / name / "summary.json") for name in ("plain", "informed", "rule")
    )
    pages = {path.parent.name: Page(path.read_text()) for path in tmp_path.glob("*/report.html")}

    # Read the report
    test = plain["test"]
    assert test["sharpe"] == pytest.approx(2, abs=0.6)
    assert test["total_return"] / test["buy_and_hold"]["total_return"] == pytest.approx(2, abs=0.7)
    assert test["sharpe"] == pytest.approx(test["banded"]["sharpe"], abs=0.6)
    assert test["win_rate"] < 0.5
    assert ["UTC" in warning for warning in pages["plain"].warnings] == [True]
    for fold in plain["folds"]:
        assert fold["forecast"]["detectable_sharpe"] == pytest.approx(1.6, abs=0.15)
        assert fold["forecast"]["test_skill"]["interval"][0] > 0

    # Add a signal
    assert informed["test"]["sharpe"] > 3
    for before, after in zip(plain["folds"], informed["folds"], strict=True):
        assert (
            after["forecast"]["skill"]["interval"][0] > before["forecast"]["skill"]["interval"][1]
        )
    assert "sentiment" in rows_of(pages["informed"].panel("What the agent leans on"))[0][0]

    # Compare with your own rule
    assert (rule["start"], rule["end"]) == (test["start"], test["end"])
    assert rule["sharpe"] == pytest.approx(informed["test"]["sharpe"], abs=0.7)
    assert rule["trades"] > informed["test"]["trades"]

    # Tune
    search = read(tmp_path / "search/tune.json")
    (fold,) = search["folds"]
    assert fold["trials"][fold["winner"]]["sharpe"] > search["test"]["sharpe"] + 0.5
    assert search["test"]["sharpe"] < search["defaults"]["test"]["sharpe"] + 0.6

    # Fit the final agent, and paper trade
    assert informed["folds"][-1]["validation"]["end"].startswith("2022-06")
    assert read(tmp_path / "informed/final/job.json")["summary"]["end"].startswith("2024-12-31")
    paper = pages["paper"]
    made, low, high = map(float, re.findall(r"(\S+)%", " ".join(rows_of(paper.root)[0][1::2])))
    assert made == pytest.approx(22, abs=10)
    assert (low, high) == pytest.approx((3, 27), abs=5)
    assert "from 2024-12-31 to 2025-06-30" in paper.text
    assert "caught up too late" in paper.text and "No input has drifted." in paper.text
