// `collect` for many environments on Hopper.
#include "act_and_step.cuh"
#include "signature.cuh"
#include "stepping_hopper.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    collect_hopper(STEPPING_PARAMETERS, ENVIRONMENTS_PARAMETERS, int capacity,
                   Nullable<bf16> no_tape) {
  run_on_hopper<false>(
      STEPPING(prev_aux_dir_prob, envs), no_tape,
      [&](int step) { return ENVIRONMENTS.in_ring(states, capacity, step); },
      [&](Account& account, const float* q, int env, int step) {
        const Prelude prelude = ENVIRONMENTS.begin(account, env, step, rules);
        return ENVIRONMENTS.advance(account, prelude, q, env, step, bars, rules);
      });
}
EXPORT_KERNEL(collect_hopper);
