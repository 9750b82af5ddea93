// One step of every training environment, a thread each.
#include "act_and_step.cuh"
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(SIMULATOR_THREADS, 1)
    act_and_step(ENVIRONMENTS_PARAMETERS,
                 const float* __restrict__ q,      // [envs, NUM_MEMBERS, A]
                 const Bar* __restrict__ bars,     // [n]
                 const Rules* __restrict__ rules,  // [instruments]
                 int step) {
  const int env = thread_in_grid();
  if (env >= envs) return;
  Account account = accounts[env];
  const Prelude prelude = ENVIRONMENTS.begin(account, env, step, rules);
  const Handover handover = ENVIRONMENTS.advance(
      account, prelude, q + env * NUM_MEMBERS * rules->actions, env, step, bars, rules);
  accounts[env] = account, prev_aux_dir_prob[env] = handover.complete(prev_aux_dir_prob[env]);
}
EXPORT_KERNEL(act_and_step);
