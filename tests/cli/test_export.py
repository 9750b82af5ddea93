"""`foxhunt-rt export`."""

import errno
import shutil
import sys
from pathlib import Path

import onnx
import pytest

from cli.shell import foxhunt

STORED = Path(__file__).parents[1] / "formats/5/run/fold-0/agent.safetensors"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED, "agent.safetensors")
    return tmp_path


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_it_writes_a_model_in_place_of_any_earlier_one():
    Path("[bold].onnx").write_text("earlier")
    done = foxhunt("export", "agent.safetensors", "--out", "[bold].onnx")
    assert (done.status, done.stdout.splitlines()[0]) == (0, "Saved [bold].onnx")
    model = onnx.load("[bold].onnx")
    names = [value.name for value in (*model.graph.input, *model.graph.output)]
    assert names == ["states", "q", "p_up"]
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (8, [17])


@pytest.mark.parametrize(
    ("agent", "out", "complaint"),
    [
        ("agent.safetensors", "agent.safetensors", "is the agent itself"),
        ("link.onnx", "link.onnx", "is the agent itself"),
        ("agent.safetensors", "bars.csv", "ends in .onnx"),
        ("agent.safetensors", "folder.onnx", "is a folder"),
        ("agent.safetensors", "absent/agent.onnx", "there is no folder absent"),
        ("bars.csv", "agent.onnx", "is not a foxhunt_rt agent"),
        ("folder.onnx", "agent.onnx", "is not a file"),
    ],
)
def test_bad_paths_are_refused_and_change_nothing(folder, agent, out, complaint):
    Path("link.onnx").symlink_to("agent.safetensors")
    Path("bars.csv").write_text("time,close\n")
    Path("folder.onnx").mkdir()
    before = contents(folder)
    done = foxhunt("export", agent, "--out", out)
    assert done.status == 2 and complaint in done.stderr
    assert contents(folder) == before


def test_a_full_disk_leaves_the_earlier_model(folder, monkeypatch):
    def write_part(path, content):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "")

    Path("agent.onnx").write_text("earlier")
    before = contents(folder)
    monkeypatch.setattr(Path, "write_bytes", write_part)
    done = foxhunt("export", "agent.safetensors", "--out", "agent.onnx")
    assert done.status == 1 and "Cannot write agent.onnx: No space" in done.stderr
    assert contents(folder) == before


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    done = foxhunt("export", "agent.safetensors", "--out", "agent.onnx")
    assert done.status == 2 and "needs the onnx extra" in done.stderr
