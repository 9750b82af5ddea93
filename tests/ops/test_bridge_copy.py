from support.compare import assert_equal


def test_p_up_is_the_second_class(twins):
    softmax = twins.randomise("exp_aux_nb_softmax_buf")
    twins.poison("prev_aux_dir_prob")
    twins.run(
        lambda t: t.ops.bridge_copy(
            t.collector.exp_aux_nb_softmax_buf, t.collector.prev_aux_dir_prob
        )
    )
    for copied in twins.get("prev_aux_dir_prob"):
        assert_equal(copied, softmax[:, 1])
