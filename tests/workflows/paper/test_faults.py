"""Real faults, done to the real command."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from foxhunt_rt import InputError, PaperTrader
from foxhunt_rt.results.journal import JOURNAL
from foxhunt_rt.workflows.paper.state import STATE
from workflows.paper.desk import contents, journal, lines


@pytest.fixture
def start(agent_file, folder, history_file):
    command = [sys.executable, "-m", "foxhunt_rt", "paper", agent_file, "--state", folder]
    command += ["--history", history_file]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as running:

        def start(*wrapper, **options):
            process = running.enter_context(
                subprocess.Popen([*wrapper, *command], **pipes, **options)
            )
            running.callback(process.kill)
            return process

        yield start


def send(process, feed):
    process.stdin.write(lines(feed))
    process.stdin.flush()


def ask(process, bar):
    send(process, [bar])
    return json.loads(process.stdout.readline())


def last_words(process):
    process.wait()
    words = process.stderr.read().decode()
    assert "Traceback" not in words
    assert "Exception" not in words
    return words


@pytest.fixture
def mounted(start, folder, warmed):
    """Runs the command with a small disk of its own at the state folder, after a shell step."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=256k none '{folder}'"
    folder.mkdir()
    if not shutil.which("unshare") or subprocess.run([*unshare, mount], check=False).returncode:
        pytest.skip("this user cannot mount a disk in a namespace of its own")
    setup = f"{mount} && cd '{folder}' && cp '{warmed / STATE}' ."
    return lambda step: start(*unshare, f'{setup} && {step} && exec "$@"', "sh")


def test_after_kills_at_random_moments_the_same_command_gives_every_answer(
    start, folder, feed, expected
):
    draw, answers = random.Random(), []
    for _ in range(3):
        process = start()
        send(process, feed[len(answers) : len(answers) + 30])
        answers.append(json.loads(process.stdout.readline()))
        time.sleep(draw.uniform(0, 0.05))
        process.kill()
        answers += map(json.loads, process.stdout)
        process.wait()
    said, _ = start().communicate(lines(feed[len(answers) :]))
    assert answers + list(map(json.loads, said.splitlines())) == expected
    assert contents(folder).keys() == {STATE, JOURNAL}
    assert [bar["time"] for bar in journal(folder)] == [each["time"] for each in expected]


def test_a_kill_in_the_middle_of_a_save_loses_nothing(agent, trader, folder, feed, expected):
    trader.close()
    # The kernel ends a process that writes past its limit, unless it ignores that as Python does.
    script = (
        "import foxhunt_rt, json, resource, signal, sys;"
        "trader = foxhunt_rt.PaperTrader(*sys.argv[1:3]);"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000));"
        "trader.step(json.loads(sys.argv[3]))"
    )
    agent.save(path := folder.with_name("agent"))
    done = subprocess.run([sys.executable, "-c", script, path, folder, json.dumps(feed[0])])
    assert done.returncode == -signal.SIGXFSZ
    assert len(contents(folder)) == 3
    with PaperTrader(agent, folder) as trader:
        assert contents(folder).keys() == {STATE, JOURNAL}
        assert trader.step(feed[0]) == expected[0]


def test_a_running_command_holds_its_folder_until_ctrl_c(start, agent, folder, feed, expected):
    process = start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert ask(process, feed[0]) == expected[0]
    with pytest.raises(InputError, match="is in use"):
        PaperTrader(agent, folder)

    process.send_signal(signal.SIGINT)
    assert f"Stopped. The last bar taken is that of {feed[0]['time']}" in last_words(process)
    assert (process.returncode, process.stdout.read()) == (130, b"")
    with PaperTrader(agent, folder) as trader:
        assert trader.step(feed[1]) == expected[1]


def test_a_closed_pipe_stops_the_command_at_the_first_lost_answer(
    start, agent, folder, feed, expected
):
    process = start()
    process.stdout.close()
    send(process, feed[:5])
    assert "Stopped." in last_words(process)
    assert process.returncode == 1
    with PaperTrader(agent, folder) as trader:
        assert list(map(trader.step, feed[:2])) == expected[:2]


def test_a_full_disk_stops_the_command_and_damages_nothing(mounted, folder, feed, expected):
    process = mounted("true")
    assert ask(process, feed[0]) == expected[0]
    disk = os.open(f"/proc/{process.pid}/cwd", os.O_RDONLY)  # keeps it after the process
    inside = Path(f"/proc/self/fd/{disk}")
    saved = contents(inside)
    with pytest.raises(OSError, match="No space"):
        (inside / "filler").write_bytes(bytes(1_000_000))

    send(process, feed[1:3])
    assert f"Cannot write {folder / STATE}: No space left on device" in last_words(process)
    assert (process.returncode, process.stdout.read()) == (1, b"")
    (inside / "filler").unlink()
    assert contents(inside) == saved
    os.close(disk)


def test_a_read_only_folder_is_refused_before_any_bar(mounted, folder):
    process = mounted("mount -o remount,bind,ro .")
    assert f"Cannot write in {folder}: Read-only file system" in last_words(process)
    assert process.returncode == 2
