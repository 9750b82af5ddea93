"""The command's lines in and out, in this process."""

import io
import json

import pandas as pd
import pytest

from cli.shell import foxhunt
from foxhunt_rt.market.readers.limits import LINE_BYTES
from foxhunt_rt.workflows.paper.state import STATE
from workflows.paper.desk import FIRST, lines


@pytest.fixture
def paper(monkeypatch, agent_file, folder):
    def run(sent, *options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(sent)))
        return foxhunt("paper", agent_file, "--state", folder, *options)

    return run


def replies(done):
    assert done.status == 0, done.stderr
    return [json.loads(line, parse_constant=pytest.fail) for line in done.stdout.splitlines()]


def test_the_same_command_goes_on_though_the_history_has_grown(
    paper, bars, history_file, tmp_path, feed, expected
):
    assert replies(paper(lines(feed[:5]), "--history", history_file)) == expected[:5]
    bars.to_frame().to_csv(tmp_path / "grown.csv")
    done = paper(lines(feed[4:9]), "--history", history_file, tmp_path / "grown.csv")
    assert replies(done) == expected[4:9]
    assert f"standard input. The last bar taken is that of {feed[4]['time']}" in done.stderr


def test_stamped_and_timezone_apply_once_to_history_and_feed(paper, bars, tmp_path, expected):
    frame = bars[: FIRST + 2].to_frame()
    frame["time"] = (frame["time"] + pd.Timedelta("9h 5min")).dt.strftime("%Y-%m-%d %H:%M")
    frame[:FIRST].to_parquet(history := tmp_path / "data.parquet")
    options = ["--history", history, "--timezone", "Asia/Tokyo", "--stamped", "end"]
    done = paper(lines(frame[FIRST:].to_dict("records")), *options)
    assert replies(done) == expected[:2]
    assert "Warning" not in done.stderr


def test_marks_blank_lines_and_line_endings_do_not_matter(paper, history_file, feed, expected):
    sent = b"\xef\xbb\xbf" + lines(feed[:3]).replace(b"\n", b"\r\n\r\n \t\n").rstrip()
    assert replies(paper(sent, "--history", history_file)) == expected[:3]


BAD_LINES = {
    "text": (b"time,open,high,low,close", "not JSON"),
    "cut short": (b'{"time": "2020-01-0', "not JSON"),
    "two on a line": (b"{}{}", "not JSON"),
    "nested": (b"[" * 100_000, "not JSON"),
    "a long number": (b"1" * 10_000, "not JSON"),
    "not UTF-8": (b'{"time": "\xff"}', "not UTF-8"),
    "half a character": (b'{"time": "\\ud800"}', "not ISO 8601"),
    "null": (b"null", "must be an object"),
    "just too long": (b"x" * LINE_BYTES, "over 1,000,000 bytes"),
    "enormous": (b" " * 3 * LINE_BYTES + b"{}", "over 1,000,000 bytes"),
    "a long value": (b'{"time": "' + b"9" * 100_000 + b'"}', "not ISO 8601"),
}


@pytest.mark.parametrize(("line", "cause"), BAD_LINES.values(), ids=BAD_LINES)
def test_a_bad_line_gets_one_short_error_line(paper, trader, feed, expected, line, cause):
    trader.close()
    first, error, second = replies(paper(lines(feed[:1]) + line + b"\n" + lines(feed[1:2])))
    assert [first, second] == expected[:2]
    assert error["line"] == 2
    assert cause in error["error"]
    assert len(error["error"]) < 300


def test_warnings_go_to_standard_error_once(paper, feed):
    done = paper(lines(feed[:3]))
    assert len(replies(done)) == 3
    assert done.stderr.count("Warning: The features need 288 earlier bars") == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "cost_bps=2"], "cost_bps=1.0 (now 2.0)"),
        (["--set", "history=bars.csv"], "no setting 'history'"),
        (["--timezone", "Mars"], "not a time zone"),
    ],
)
def test_a_bad_option_exits_2_with_nothing_on_standard_output(paper, trader, feed, options, cause):
    trader.close()
    done = paper(lines(feed[:1]), *options)
    assert (done.status, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_damaged_state_exits_2_and_is_not_replaced(paper, folder, history_file):
    folder.mkdir()
    (folder / STATE).write_text("damaged")
    done = paper(b"", "--history", history_file)
    assert (done.status, done.stdout) == (2, "")
    assert (folder / STATE).read_text() == "damaged"
