import gc
import pickle
import weakref
from itertools import count

import numpy as np
import pytest

from cli.shell import foxhunt
from faults.rig import files_of, line_of, perform
from foxhunt_rt import InputError
from foxhunt_rt.agent import diagnosis
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.market.bars import PRICES
from foxhunt_rt.ops.tensors import unflatten
from foxhunt_rt.runtime import Device
from support.runs import DEVICES, market
from support.training import diverging_if

RESCUED = "before-divergence.safetensors"
POLICY, AUX = "encoder.blocks.1.fc2.weight", "aux.regime.fc2.bias"

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def spoil(monkeypatch):
    """Put a value in a tensor of fold 1 once its first epoch has trained, and let it spread."""

    def spoil(name, value=np.inf, buffer="weights", times=100):
        cycle, left = Trainer.cycle, [None] * times

        def spoiling(trainer):
            cycle(trainer)
            if (trainer._assigned.fold, trainer.progress()[0]) == (1, 2) and left:
                left.pop()
                flat = trainer.ops.download(spoilt := getattr(trainer.parameters, buffer))
                unflatten(trainer.table, flat)[name][...] = value
                trainer.ops.upload(spoilt, flat)
                trainer.redraw()  # as the step that wrote it would have

        monkeypatch.setattr(Trainer, "cycle", spoiling)

    return spoil


@pytest.mark.parametrize("device", DEVICES)
def test_the_run_stops_names_the_tensor_and_keeps_its_folds_and_the_last_good_agent(
    undisturbed, spoil, tmp_path, device
):
    after_one_epoch = Checkpoint.load(undisturbed("train", device) / "fold-1/agent.safetensors")
    spoil(POLICY)
    with pytest.raises(FloatingPointError, match="diverged in fold 1, epoch 2") as stop:
        perform("train", tmp_path, device, epochs=2)

    rescued = tmp_path / "fold-1" / RESCUED
    assert f"The first bad tensor is {POLICY}, at update 2." in str(stop.value)
    assert str(rescued) in str(stop.value)
    assert np.array_equal(Checkpoint.load(rescued).weights, after_one_epoch.weights)
    assert list(rescued.parent.iterdir()) == [rescued]
    assert {path.name for path in tmp_path.iterdir()} == {"inputs.json", "fold-0", "fold-1"}
    assert (tmp_path / "fold-0" / "job.json").exists()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"name": AUX}, f"loss is not finite. The first bad tensor is {AUX},"),
        ({"name": POLICY, "buffer": "target"}, "The first bad tensor is target_q, at update 3."),
        ({"name": POLICY, "buffer": "first_moment"}, f"tensor is {POLICY}, at update 3."),
    ],
)
def test_the_tensor_named_is_the_first_and_not_one_to_which_it_spread(
    spoil, data, tmp_path, fault, words
):
    spoil(**fault)
    done = foxhunt(*line_of("train", data, tmp_path), "--epochs=2")
    assert (done.status, "Traceback" in done.stderr) == (1, False)
    assert words in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("device", DEVICES)
def test_costs_that_overflow_the_rewards_are_traced_to_the_batch(tmp_path, device):
    bars = market().to_frame()
    bars[list(PRICES)] *= 1e-32
    with pytest.raises(FloatingPointError, match=r"tensor is batch\.returns, at update 1\. Check"):
        perform("train", tmp_path, device, bars, cost_per_unit=1e6, positions=(-1e6, 1e6))


def test_a_bad_batch_is_named_though_the_cycles_queued_after_it_are_finite(tmp_path):
    bars = market().to_frame()
    bars.loc[400:402, list(PRICES)] *= 1e-33
    costly = {"cost_per_unit": 1e6, "positions": (-1e6, 1e6), "cycles_per_epoch": 8, "folds": 1}
    with pytest.raises(FloatingPointError, match=r"tensor is batch\.returns"):
        perform("train", tmp_path, "cpu", bars, **costly)


def test_a_fault_that_does_not_repeat_is_laid_to_the_machine_and_can_be_resumed(spoil, tmp_path):
    spoil(POLICY, times=1)
    with pytest.raises(FloatingPointError, match="suspect the machine"):
        perform("train", tmp_path, epochs=2, folds=2)
    with pytest.raises(InputError, match="Add --resume"):
        perform("train", tmp_path, epochs=2, folds=2)
    assert len(perform("train", tmp_path, epochs=2, folds=2, resume=True)["folds"]) == 2
    assert not list(tmp_path.rglob(RESCUED))


@pytest.mark.parametrize(
    ("weight", "named"), [(np.inf, "a weight"), (1e30, "an output on validation")]
)
def test_an_epoch_with_finite_losses_and_a_broken_agent_is_not_kept(
    tmp_path, monkeypatch, weight, named
):
    monkeypatch.setattr(Trainer, "average_weights", lambda t: np.full(t.table.size, weight, "f4"))
    with pytest.raises(FloatingPointError, match=f"epoch 1: {named} is not .* no agent to keep"):
        perform("train", tmp_path)
    assert list(map(str, files_of(tmp_path))) == ["inputs.json"]


def test_in_a_study_only_that_job_stops_and_its_agent_is_kept_too(spoil, tmp_path):
    spoil(POLICY)
    summary = perform("study", tmp_path, epochs=2, arms={"a": {}, "b": {"folds": 1}})
    (failure,) = summary["failures"]
    assert POLICY in failure["error"]
    rescued = f"arm-0/seed-0/fold-1/{RESCUED}"
    assert failure["error"].endswith(f" {rescued}.")
    assert np.isfinite(Checkpoint.load(tmp_path / rescued).weights).all()
    assert [len(arm["replicates"]) for arm in summary["arms"]] == [0, 1]


@pytest.mark.fake
def test_a_job_is_repeated_on_a_gpu_and_its_memory_still_comes_back(tmp_path):
    answers = iter(["encoder.gate", None, None, "encoder.norm.bias"])
    Trainer.cycles = diverging_if(lambda _: next(cycles))
    diagnosis._bad_weights, cycles = lambda trainer: next(answers), count()
    gc.disable()
    before = Device().memory_info()
    with pytest.raises(FloatingPointError, match=r"epoch 2: .* is encoder\.norm\.bias"):
        perform("train", tmp_path, "cuda", epochs=2, folds=1)
    assert Device().memory_info() == before


def test_an_error_that_is_held_keeps_no_trainer_alive(tmp_path, monkeypatch):
    trainers = weakref.WeakSet()
    monkeypatch.setattr(Trainer, "cycles", diverging_if(lambda t: trainers.add(t) or True))
    with pytest.raises(FloatingPointError) as held:
        perform("train", tmp_path)
    assert ("the td loss" in str(held.value), len(trainers)) == (True, 0)


def test_the_agent_survives_the_way_back_from_a_clusters_worker(undisturbed):
    agent = Checkpoint.load(undisturbed("train") / "fold-0/agent.safetensors")
    back = pickle.loads(pickle.dumps(DivergenceError("It diverged.", agent)))
    assert (str(back), back.agent.config) == ("It diverged.", agent.config)
