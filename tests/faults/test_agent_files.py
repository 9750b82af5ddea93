import json
import pickle
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from cli.shell import foxhunt
from faults.rig import line_of
from foxhunt_rt import InputError
from foxhunt_rt.agent.checkpoint import Checkpoint, _checksum

BIAS = "encoder.input.bias"


@pytest.fixture
def agent(undisturbed, tmp_path):
    return shutil.copy(undisturbed("train") / "fold-0/agent.safetensors", tmp_path / "agent")


@pytest.fixture
def refusal(data, tmp_path):
    def of(agent):
        done = foxhunt("backtest", agent, data, "--out", tmp_path / "out", "--device=cpu")
        (message,) = done.stderr.splitlines()
        assert (done.status, str(agent) in message) == (2, True)
        return message

    return of


def rewrite(path, edit):
    """As a faulty or a later program would write it: with a checksum that is right."""
    with safe_open(path, "np") as file:
        tensors, metadata = load_file(path), json.loads(file.metadata()["foxhunt_rt"])
    del metadata["checksum"]
    edit(tensors, metadata)
    metadata["checksum"] = _checksum(tensors, metadata)
    save_file(tensors, path, {"foxhunt_rt": json.dumps(metadata, sort_keys=True)})


def loads_with_a_flip(path, byte, bit):
    with path.open("r+b", buffering=0) as file:
        file.seek(byte)
        (was,) = file.read(1)
        try:
            file.seek(byte)
            file.write(bytes([was ^ 1 << bit]))
            return bool(Checkpoint.load(path))
        except InputError:
            return False
        finally:
            file.seek(byte)
            file.write(bytes([was]))


def test_one_flipped_bit_is_refused_wherever_it_is(agent):
    rewrite(agent, lambda _, metadata: metadata["config"].update(learning_rate=1e-5))
    whole, chance = agent.read_bytes(), random.Random(0)
    table, tensors = whole.index(b'"dtype"'), 8 + int.from_bytes(whole[:8], "little")
    parts = [range(8), range(8, table), range(table, tensors), range(tensors, len(whole))]
    flips = [(chance.choice(part), chance.randrange(8)) for part in parts for _ in range(30)]
    flips += [(part[-1], 0) for part in parts]
    flips.append((whole.index(b"1e-05") + 1, 5))  # 1E-05 is the same number

    assert [flip for flip in flips if loads_with_a_flip(agent, *flip)] == []
    assert Checkpoint.load(agent).config.learning_rate == 1e-5


@pytest.mark.parametrize("length", [0, 5, 8, 1000, 100_000, -1])
def test_a_truncated_agent_exits_2(agent, refusal, length):
    agent.write_bytes(agent.read_bytes()[:length])
    assert "damaged" in refusal(agent)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda t, m: t.update({BIAS: t[BIAS].reshape(16, 16)}), f"{BIAS} of shape (256,)"),
        (lambda t, m: t.pop(BIAS), f"lacks a tensor {BIAS}"),
        (lambda t, m: t.update({BIAS: t[BIAS].astype(np.float16)}), f"{BIAS} as F16"),
        (lambda t, m: t.update({BIAS: t[BIAS].view(np.int32)}), f"{BIAS} as I32"),
        (lambda t, m: t.update(extra=t[BIAS]), "a tensor extra, which is no part"),
        (lambda t, m: t.update({BIAS: t[BIAS] * np.nan}), f"{BIAS} that are not finite"),
        (lambda t, m: m["config"].update(positions=[0, 1]), "of shape (2, 64)"),
        (lambda t, m: m["config"].update(invented=1), "upgrade foxhunt_rt"),
        (lambda t, m: m.pop("seen"), "malformed metadata"),
        (lambda t, m: (m.update(format_version=99), t.update(new=np.ones(1))), "has format 99"),
    ],
)
def test_an_agent_that_is_whole_but_wrong_exits_2(agent, refusal, edit, words):
    rewrite(agent, edit)
    assert words in refusal(agent)


class Trap:
    """Makes its file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("suffix", [".pkl", ".npy", ".safetensors", ".parquet", ".csv"])
def test_a_pickle_is_refused_as_an_agent_as_data_and_as_settings(data, tmp_path, refusal, suffix):
    sprung, path = tmp_path / "sprung", tmp_path / f"trap{suffix}"
    path.write_bytes(pickle.dumps(Trap(sprung)))
    assert "not a foxhunt_rt agent" in refusal(path)
    assert foxhunt("inspect", path).status == foxhunt("inspect", data, "--config", path).status == 2
    assert not sprung.exists()


def test_loading_agents_data_and_stored_folds_unpickles_nothing(unfinished, data, tmp_path):
    source = """
import json, pickle, sys
from foxhunt_rt.cli.main import app

found = []
sys.addaudithook(lambda event, details: event == "pickle.find_class" and found.append(details))
for line in json.loads(sys.argv[1]):
    assert not app(line, standalone_mode=False)
pickle.loads(pickle.dumps(len))  # which shows that the hook hears
assert found == [("builtins", "len")], found
"""
    agent, out = unfinished / "fold-0/agent.safetensors", tmp_path / "out"
    lines = [
        [*line_of("train", data, unfinished), "--resume"],
        ["backtest", agent, data, "--out", out, "--device=cpu", "--end=2020-01-01T06:00"],
    ]
    line = [sys.executable, "-c", source, json.dumps(lines, default=str)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
