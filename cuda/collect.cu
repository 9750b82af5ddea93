// A whole rollout: every step of every training environment. `states` is the replay ring's,
// [capacity, envs, STATE_DIM].
#include "act_and_step.cuh"
#include "signature.cuh"
#include "stepping.cuh"

#define COLLECT_KERNEL(ROWS)                                                            \
  extern "C" __global__ void __launch_bounds__(STEPPING_THREADS, 1)                     \
      collect_##ROWS(STEPPING_PARAMETERS, ENVIRONMENTS_PARAMETERS, int capacity) {      \
    Prelude prelude{};                                                                  \
    STEPPING(prev_aux_dir_prob, envs)                                                   \
        .run<ROWS / TILE_ROWS, false>(                                                  \
            [&](int step) { return ENVIRONMENTS.in_ring(states, capacity, step); },     \
            [&](const Account& account, int env, int step) {                            \
              prelude = ENVIRONMENTS.begin(account, env, step, rules);                  \
            },                                                                          \
            [&](Account& account, const float* q, int env, int step) {                  \
              return ENVIRONMENTS.advance(account, prelude, q, env, step, bars, rules); \
            });                                                                         \
  }                                                                                     \
  EXPORT_KERNEL(collect_##ROWS)

COLLECT_KERNEL(16);
COLLECT_KERNEL(32);
