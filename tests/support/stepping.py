"""Step twins' environments on random Q-values."""


def act_at_random(twins, step, epsilon=0.3):
    """Each environment keeps a habit, so that trades last long enough to meet their plans."""
    habit = twins.get("acting.q")[1] if step else 0
    shape = twins.oracle.collector.q.shape
    twins.set("acting.q", 0.9 * habit + twins.rng.standard_normal(shape))

    twins.tell(epsilon=epsilon)

    def act(t):
        c = t.collector
        t.ops.act_and_step(
            *(c.world, c.labels, t.job, c.q, c.accounts, c.prev_aux_dir_prob, c.rollout),
            *(step, t.config.episode_steps),
        )

    twins.run(act)
