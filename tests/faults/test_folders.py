import resource
import shlex
import subprocess
from contextlib import contextmanager

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from faults.rig import ENDLESS, PROGRAM, files_of, line_of, perform, stamps_of, started
from foxhunt_rt import InputError, files
from foxhunt_rt.files import locked, written_whole
from foxhunt_rt.results.outputs import claimed
from support.runs import market

PRIVATELY = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


@contextmanager
def no_file_beyond(size):
    """The kernel cuts a longer write short and then fails it, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Run a script that alone sees a filesystem at `tmp_path/disk`."""
    (tmp_path / "disk").mkdir()

    def run(options, script):
        line = [*PRIVATELY, f"mount -t tmpfs -o {options} none disk && {{ {script}; }}"]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    if (trial := run("size=1m", "true")).returncode:
        pytest.skip(f"no private filesystem can be mounted here: {trial.stderr}")
    return run


@pytest.mark.parametrize(
    ("command", "size", "name"),
    [
        ("train", 100, "inputs.json"),
        ("train", 4000, "bars.parquet"),
        ("train", 1 << 20, "agent.safetensors"),
        ("study", 25_000, "report.html"),
    ],
)
def test_a_write_that_fails_is_named_leaves_only_whole_files_and_can_be_resumed(
    undisturbed, tmp_path, command, size, name
):
    expected = files_of(undisturbed(command))
    with no_file_beyond(size), pytest.raises(OSError, match=f"Cannot write .*/{name}: File too"):
        perform(command, tmp_path)
    assert files_of(tmp_path).items() <= expected.items()
    perform(command, tmp_path, resume=True)
    assert files_of(tmp_path) == expected


def test_a_full_disk_exits_1_with_the_command_that_resumes(on_a_small_disk, data, tmp_path):
    line = shlex.join([*PROGRAM, *line_of("train", data, "disk/run")])
    done = on_a_small_disk("size=6m", f"{line}; echo status $?; cp -r disk/run .")
    *_, message, command = done.stderr.splitlines()

    assert done.stdout.endswith("status 1\n")
    assert "Cannot write disk/run/fold-1/agent.safetensors: No space left on device" in message
    assert command == line.replace(" train ", " train --resume ")
    resumed = foxhunt(*line_of("train", data, tmp_path / "run"), "--resume")
    assert (resumed.status, "1 of 3 folds had finished" in resumed.stdout) == (0, True)


def test_a_read_only_disk_exits_2_before_the_data_is_read(on_a_small_disk):
    done = on_a_small_disk("ro", shlex.join([*PROGRAM, "train", "absent.csv", "--out=disk/run"]))
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "Cannot write in disk/run: Read-only" in message) == (2, True)


def test_a_backtest_that_cannot_finish_its_files_leaves_none(undisturbed, tmp_path):
    agent = undisturbed("train") / "fold-0" / "agent.safetensors"
    with no_file_beyond(25_000), pytest.raises(OSError, match=r"report\.html"):
        foxhunt_rt.backtest(agent, market()[:100], tmp_path / "out", device="cpu")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_file_that_it_would_replace(tmp_path):
    (path := tmp_path / "file").write_text("precious")
    with no_file_beyond(10), pytest.raises(OSError), written_whole(path) as draft:
        draft.write_text("too long to fit")
    assert list(files_of(tmp_path).values()) == [b"precious"]


def test_a_write_is_flushed_before_and_after_it_takes_its_name(tmp_path, monkeypatch):
    path, named = tmp_path / "file", []
    monkeypatch.setattr(files.os, "fsync", lambda descriptor: named.append(path.exists()))
    with written_whole(path) as draft:
        draft.write_text("whole")
    assert named == [False, True]


def test_a_folder_is_another_processs_alone_until_that_one_dies(data, tmp_path):
    line = [*line_of("train", data, out := tmp_path / "run"), ENDLESS]
    with started(line) as process:
        assert process.stderr.readline().startswith("Training")
        before = stamps_of(out)
        for refused in (foxhunt(*line), foxhunt(*line, "--resume")):
            assert (refused.status, "Another run is writing" in refused.stderr) == (2, True)
        assert (process.poll(), stamps_of(out)) == (None, before)
    assert "Add --resume" in foxhunt(*line).stderr


def test_a_folder_that_is_held_and_still_empty_is_refused_and_left_to_its_holder(tmp_path):
    out = tmp_path / "run"
    with claimed(out):
        with pytest.raises(InputError, match="Another run is writing"):
            perform("train", out)
        assert out.is_dir()
    assert not out.exists()


def test_a_lock_on_a_folder_that_its_last_holder_removed_is_no_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(files.fcntl, "flock", lambda *_: (tmp_path / "run").rmdir())
    with pytest.raises(InputError, match="taken"), locked(tmp_path / "run", "taken"):
        pass


def test_results_that_appeared_since_the_first_check_are_not_overwritten(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(InputError, match="already holds results"), claimed(tmp_path):
        pass
