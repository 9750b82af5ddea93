import numpy as np

from foxhunt_rt.layout import MASKED, TRADE_OUTCOME_HEAD
from support.compare import assert_equal
from support.training import latest_states, small_trainer


def test_label_buffers_start_masked(ops):
    trainer = small_trainer(ops)
    replay, collector = trainer.replay, trainer.collector
    for buffer in (collector.exp_aux_to_label_buf, replay.ring.labels, replay.batch.labels):
        assert_equal(ops.download(buffer), MASKED)


def test_each_label_reaches_the_batch_with_its_own_transition_across_ring_wraps(ops):
    trainer = small_trainer(ops, batch_size=300, episode_steps=30, updates_per_cycle=1)
    rollout, batch = trainer.collector.rollout, trainer.replay.batch
    written, outcomes = {}, set()
    for _ in range(7):  # the ring holds two
        trainer.cycle()
        states = ops.download(latest_states(trainer)).reshape(-1, 128)
        labels = ops.download(rollout.labels).reshape(3, -1).T
        actions = ops.download(rollout.actions).ravel()
        for state, label, action in zip(states, labels, actions, strict=True):
            written.setdefault(state.tobytes(), set()).add((*label, action))

        labels = ops.download(batch.labels)
        drawn = zip(ops.download(batch.states), labels.T, ops.download(batch.actions), strict=True)
        assert all((*label, action) in written[state.tobytes()] for state, label, action in drawn)
        assert_equal(ops.download(batch.aux_to_label_buf), labels[TRADE_OUTCOME_HEAD])
        outcomes |= set(labels[TRADE_OUTCOME_HEAD])
    assert outcomes == {MASKED, 0, 1, 2}
    assert np.mean([len(versions) == 1 for versions in written.values()]) > 0.99
