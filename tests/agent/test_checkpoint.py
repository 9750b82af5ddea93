import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from foxhunt_rt import Agent, InputError
from foxhunt_rt.agent import checkpoint as checkpoints
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.weights import initial_weights
from foxhunt_rt.layout import ParameterTable
from support.compare import assert_close, assert_equal
from support.training import small_config, small_job

STATES = np.random.default_rng(0).standard_normal((33, 128), np.float32)


@pytest.fixture(scope="module")
def checkpoint():
    job = small_job()
    weights = initial_weights(ParameterTable(3), job, small_config())
    seen = ("2024-01-01T00:00:00Z", "2024-01-05T00:00:00Z")
    return Checkpoint(weights, job.scaler, small_config(), 300, "estimated", seen)


@pytest.fixture
def path(checkpoint, tmp_path):
    checkpoint.save(tmp_path / "agent.safetensors")
    return tmp_path / "agent.safetensors"


def metadata_of(path):
    with safe_open(path, "np") as file:
        ((key, text),) = file.metadata().items()
    return key, text


def test_the_file_holds_167_named_tensors_the_scaler_and_one_key_of_sorted_json(path):
    tensors = load_file(path)
    shapes = {name: tensor.shape for name, tensor in ParameterTable(3).tensors.items()}
    assert {name: tensor.shape for name, tensor in tensors.items()} == shapes | {
        "scaler.mean": (104,),
        "scaler.scale": (104,),
    }
    assert {tensor.dtype.name for tensor in tensors.values()} == {"float32"}
    _, text = metadata_of(path)
    metadata = json.loads(text)
    assert text == json.dumps(metadata, sort_keys=True)
    assert (metadata["format_version"], metadata["bar_seconds"]) == (5, 300)
    assert (len(metadata["feature_names"]), metadata["config"]["horizon"]) == (104, 6)


def test_loading_gives_back_what_was_saved(checkpoint, path):
    loaded = Checkpoint.load(path)
    assert_equal(loaded.weights, checkpoint.weights)
    assert_equal(loaded.scaler.scale, checkpoint.scaler.scale)
    assert (loaded.config, loaded.seen) == (checkpoint.config, checkpoint.seen)


def test_eight_threads_save_load_and_predict_the_same_bits_100_times(device, path):
    def round_trip(index):
        copy = path.with_name(f"{index}.safetensors")
        shared.save(copy)
        agent = Agent.load(copy, device)
        bits = copy.read_bytes() == original, agent.q_values(STATES), shared.p_up(STATES)
        copy.unlink()
        return bits[0], bits[1].tobytes(), bits[2].tobytes()

    original, shared = path.read_bytes(), Agent.load(path, device)
    expected = True, shared.q_values(STATES).tobytes(), shared.p_up(STATES).tobytes()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(round_trip, range(100))) == {expected}


def test_an_agent_answers_for_any_number_of_states(device, path):
    agent = Agent.load(path, device)
    many = np.tile(STATES, (130, 1))
    assert_close(agent.q_values(many), np.tile(agent.q_values(STATES), (130, 1)))
    assert_close(agent.p_up(many), np.tile(agent.p_up(STATES), 130))
    assert (agent.q_values(STATES[:0]).shape, agent.p_up(STATES[:0]).shape) == ((0, 3), (0,))


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (STATES[0], "shape (n, 128), not (128,)"),
        (STATES[:, 1:], "not (33, 127)"),
        (np.where(np.arange(128) == 7, np.nan, STATES), "State 0 has nan in slot 7"),
    ],
)
def test_malformed_states_are_refused(path, states, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Agent.load(path, "cpu").q_values(states)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: b"time,open\n", "not a foxhunt_rt agent"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: data.replace(b'horizon\\": 6', b'horizon\\": 7'), "checksum"),
        (lambda data: data.replace(b'version\\": 5', b'version\\": 9'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        Agent.load(path, "cpu")


def test_another_programs_safetensors_file_is_refused(path):
    save_file({"weight": STATES}, path)
    with pytest.raises(InputError, match="not a foxhunt_rt agent"):
        Agent.load(path, "cpu")


def test_an_agent_of_other_features_or_shapes_is_refused(checkpoint, path, monkeypatch):
    replace(checkpoint, scaler=replace(checkpoint.scaler, mean=np.zeros(3, np.float32))).save(path)
    with pytest.raises(InputError, match=r"scaler.mean of shape \(104,\)"):
        Agent.load(path, "cpu")
    monkeypatch.setattr(checkpoints, "input_names", lambda has_book, signals: ["other"])
    with pytest.raises(InputError, match="other features"):
        Agent.load(path, "cpu")


def test_an_agent_s_paths_expand_the_home_folder_and_errors_name_them(
    checkpoint, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    checkpoint.save(tmp_path / "agent")
    agent = Agent.load("~/agent", "cpu")
    agent.save("~/copy")
    assert (tmp_path / "copy").exists()
    with pytest.raises(InputError, match="Cannot write ~/missing/copy: No such file"):
        agent.save("~/missing/copy")
