import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.smoke.audit import faults


def truncate_agent(fold):
    path = fold / "agent.safetensors"
    path.write_bytes(path.read_bytes()[:-1])


def change_weights(fold):
    checkpoint = Checkpoint.load(fold / "agent.safetensors")
    replace(checkpoint, weights=checkpoint.weights * 1.1).save(fold / "agent.safetensors")


def lose_a_trade(fold):
    pd.read_csv(fold / "trades.csv")[1:].to_csv(fold / "trades.csv", index=False)


def overwrite(**columns):
    def damage(fold):
        pd.read_parquet(fold / "bars.parquet").assign(**columns).to_parquet(fold / "bars.parquet")

    return damage


def test_a_sound_run_has_no_faults(run):
    assert list(faults(run.folder, run.summary, Universe.of(run.bars))) == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (truncate_agent, "does not load"),
        (change_weights, "does not repeat"),
        (lose_a_trade, "PnL sums to"),
        (overwrite(q_1=np.nan), "not finite"),
        (overwrite(p_up=1.5), "not a probability"),
    ],
)
def test_damage_is_found(run, tmp_path, damage, words):
    shutil.copytree(run.folder, tmp_path, dirs_exist_ok=True)
    damage(tmp_path / "fold-1")
    first, *_ = faults(tmp_path, run.summary, Universe.of(run.bars))
    assert first.startswith("Fold 1")
    assert words in first


def test_a_missed_update_is_found(run):
    summary = run.summary | {"folds": [run.summary["folds"][0] | {"updates": 3}]}
    (fault,) = faults(run.folder, summary, Universe.of(run.bars))
    assert "3 updates, not 4" in fault
