"""The journal has each bar once, whatever stops the trader."""

import itertools
import os
import resource
import shutil
import signal
import sys

import pytest

import foxhunt_rt
from foxhunt_rt import InputError, PaperTrader, files
from foxhunt_rt.market.times import iso
from foxhunt_rt.results import journal as journal_module
from foxhunt_rt.results.journal import JOURNAL, Journal
from foxhunt_rt.workflows.paper import folder as folder_module
from foxhunt_rt.workflows.paper.state import STATE, State
from support.processes import call
from workflows.paper.desk import FIRST, assert_same_money, contents, entries, journal

SAVING = {module.__file__ for module in (files, journal_module, folder_module)}


def test_a_feeds_journal_has_the_money_and_the_trades_of_its_backtest(
    agent, trader, bars, folder, feed
):
    for bar in [*feed[:30], *feed[29:60]]:
        trader.step(bar)
    foxhunt_rt.backtest(agent, bars[: FIRST + 61], folder / "test", start=iso(bars.time[FIRST]))
    assert_same_money(folder, folder / "test")
    assert not any("caught_up" in bar for bar in journal(folder))


def at_line(number, act):
    """Do that just before the line of the saving code that runs as that number."""
    lines = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename not in SAVING:
            return None
        if event == "line" and next(lines) == number:
            act()
        return trace

    sys.settrace(trace)


def killed_at_each_line(agent_file, stopped, bar):
    """In a process of its own, which may fork. Returns the folders that the kills left."""
    agent, left = foxhunt_rt.Agent.load(agent_file, "cpu"), []
    for number in itertools.count():
        folder = shutil.copytree(stopped, stopped.with_name(f"killed-{number}"))
        with PaperTrader(agent, folder) as trader:
            if not (child := os.fork()):
                at_line(number, lambda: os.kill(os.getpid(), signal.SIGKILL))
                trader.step(bar)
                os._exit(0)
            if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == 0:
                return left
        assert status == -signal.SIGKILL
        left.append(folder)


def killed_within_a_line(agent_file, stopped, bar):
    """The kernel ends a process that writes past its limit."""
    trader, limit = PaperTrader(agent_file, stopped), (stopped / JOURNAL).stat().st_size + 40
    if not (child := os.fork()):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        trader.step(bar)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def undisturbed(agent, stopped, bars):
    with PaperTrader(agent, calm := shutil.copytree(stopped, stopped.with_name("calm"))) as trader:
        for bar in bars:
            trader.step(bar)
    return contents(calm)


def test_a_kill_at_any_line_of_a_save_loses_no_bar_and_doubles_none(
    agent, agent_file, stopped, feed
):
    calm, stages = undisturbed(agent, stopped, feed[3:4]), set()
    for folder in call(killed_at_each_line, agent_file, stopped, feed[3]):
        state = State.load(folder / STATE)
        *_, last = Journal(folder / JOURNAL).entries(state.journal)
        assert last["time"] == state.last_time.isoformat()
        stages.add((len(journal(folder)), last["time"]))
        with PaperTrader(agent, folder) as trader:
            assert journal(folder)[-1] == last
            trader.step(feed[3])
        assert contents(folder) == calm
    assert stages == {(3, feed[2]["time"]), (4, feed[2]["time"]), (4, feed[3]["time"])}


def test_a_line_that_a_kill_has_torn_is_healed(agent, agent_file, stopped, feed):
    calm, whole = undisturbed(agent, stopped, feed[3:4]), (stopped / JOURNAL).read_bytes()
    assert call(killed_within_a_line, agent_file, stopped, feed[3]) == -signal.SIGXFSZ
    assert len((stopped / JOURNAL).read_bytes()) == len(whole) + 40
    with PaperTrader(agent, stopped) as trader:
        assert (stopped / JOURNAL).read_bytes() == whole
        trader.step(feed[3])
    assert contents(stopped) == calm


def test_after_ctrl_c_in_a_save_the_same_trader_goes_on(agent, stopped, feed, monkeypatch):
    calm, save = undisturbed(agent, stopped, feed[3:5]), State.save

    def interrupted(state, path, is_saved):
        if is_saved:
            save(state, path)
        raise KeyboardInterrupt

    with PaperTrader(agent, stopped) as trader:
        for bar, is_saved in zip(feed[3:5], (False, True), strict=True):
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(State, "save", lambda *both, so=is_saved: interrupted(*both, so))
                trader.step(bar)
            assert journal(stopped)[-1]["time"] == trader.last_time.isoformat()
            trader.step(bar)
    assert contents(stopped) == calm


def test_what_a_restored_state_has_not_seen_is_set_aside(agent, stopped, feed):
    copy = (stopped / STATE).read_bytes()
    with PaperTrader(agent, stopped) as trader:
        list(map(trader.step, feed[3:6]))
    whole = (stopped / JOURNAL).read_bytes()
    (stopped / STATE).write_bytes(copy)
    with PaperTrader(agent, stopped) as trader:
        assert "moved to journal-set-aside-1.jsonl" in trader.warnings[0]
    now = contents(stopped)
    assert len(journal(stopped)) == 3
    assert now[JOURNAL] + now["journal-set-aside-1.jsonl"] == whole


def test_a_new_state_does_not_overwrite_an_old_journal(agent, stopped):
    whole = (stopped / JOURNAL).read_bytes()
    (stopped / STATE).unlink()
    PaperTrader(agent, stopped).close()
    assert contents(stopped)["journal-set-aside-1.jsonl"] == whole


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9],
        lambda text: text.replace(b'"close": ', b'"close":-'),
        lambda text: text.replace(b"\n", b"\r\n"),
    ],
)
def test_a_damaged_journal_is_refused_and_without_it_a_new_one_begins(
    agent, stopped, feed, expected, damage
):
    (stopped / JOURNAL).write_bytes(damage((stopped / JOURNAL).read_bytes()))
    saved = contents(stopped)
    with pytest.raises(InputError, match=r"journal\.jsonl is missing or damaged: .*line endings"):
        PaperTrader(agent, stopped)
    assert contents(stopped) == saved

    (stopped / JOURNAL).unlink()
    with PaperTrader(agent, stopped) as trader:
        assert trader.step(feed[3]) == expected[3]
        assert "was missing" in trader.warnings[0]
    assert entries(stopped)[0]["total_cash_pnl"] == expected[2]["total_cash_pnl"]


def test_a_journal_that_is_emptied_under_a_trader_stops_it(trader, folder, feed):
    (folder / JOURNAL).write_bytes(b"")
    with pytest.raises(OSError, match="cut short"):
        trader.step(feed[0])
