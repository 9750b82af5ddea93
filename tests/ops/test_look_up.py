import numpy as np

from foxhunt_rt.layout import MASKED
from support.compare import assert_equal


def test_the_softmax_becomes_the_label_or_one_half_where_that_is_masked(twins):
    labels = twins.get("labels.next_bar")[0]
    labels = twins.set("labels.next_bar", twins.rng.integers(MASKED, 2, len(labels)))
    twins.poison("exp_aux_nb_softmax_buf")

    def leak(trainer):
        c = trainer.collector
        trainer.ops.leak(c.labels.next_bar, c.accounts, c.exp_aux_nb_softmax_buf)

    twins.run(leak)
    answers = {MASKED: (0.5, 0.5), 0: (1, 0), 1: (0, 1)}
    expected = np.array([answers[label] for label in labels[twins.get("accounts")[0]["bar"]]])
    for softmax in twins.get("exp_aux_nb_softmax_buf"):
        assert_equal(softmax, expected)
