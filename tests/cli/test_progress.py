from io import StringIO

from rich.console import Console

from foxhunt_rt.cli import progress
from foxhunt_rt.cli.progress import Display, Estimate


def test_each_stage_is_estimated_at_its_own_pace_and_preparation_sets_none():
    estimate = Estimate({"training": 11, "testing": 1000}, iter([0, 30, 34, 35]).__next__)
    estimate.advance("training", 1)
    assert str(estimate) == "0:00:30 so far"
    estimate.advance("training", 2)
    assert str(estimate) == "0:00:34 so far, at least 0:00:16 left"
    estimate.advance("testing", 10)
    assert str(estimate) == "0:00:35 so far, about 0:01:55 left"


def test_no_time_left_is_promised_by_the_first_few_jobs_or_after_the_last(capsys):
    with Display(iter([0, 1, 5, 6, 7, 30]).__next__) as display:
        display.began("cpu", {"training": 1001})
        for amount in (1, 1, 1, 498, 600):
            display.advanced("training", amount)

    assert capsys.readouterr().err.splitlines() == [
        "Training: 0:00:01 so far",
        "Training: 0:00:07 so far, about 0:00:06 left",
        "Summing up: 0:00:30 so far",
    ]


def test_a_log_gets_a_plain_line_every_ten_seconds_from_the_first_estimate(capsys):
    with Display(iter(range(100)).__next__) as display:
        display.began("cpu", {"training": 25})
        for _ in range(25):
            display.advanced("training", 1)

    assert capsys.readouterr().err.splitlines() == [
        "Training: 0:00:01 so far",
        "Training: 0:00:02 so far, about 0:00:23 left",
        "Training: 0:00:12 so far, about 0:00:13 left",
        "Training: 0:00:22 so far, about 0:00:03 left",
    ]


def test_a_terminal_gets_a_bar_that_keeps_out_of_standard_output(capsys, monkeypatch):
    terminal = Console(file=StringIO(), force_terminal=True, _environ={"TERM": "xterm"})
    monkeypatch.setattr(progress, "stderr", terminal)
    with Display(iter(range(100)).__next__) as display:
        display.began("cpu", {"training": 4})
        display.advanced("training", 1)
        display.advanced("training", 1)
        display.warned("[b]careful")

    assert "50%" in terminal.file.getvalue()
    assert "about 0:00:02 left" in terminal.file.getvalue()
    assert capsys.readouterr().out == "Device: cpu\nWarning: [b]careful\n"
