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
  if (const int env = thread_in_grid(); env < envs) ENVIRONMENTS.advance(env, step, q, bars, rules);
}
EXPORT_KERNEL(act_and_step);
