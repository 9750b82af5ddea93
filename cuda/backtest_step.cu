// One step of every backtest lane, a thread each.
#include "backtest_step.cuh"
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(SIMULATOR_THREADS, 1)
    backtest_step(Account* __restrict__ accounts,    // [lanes]
                  Decision* __restrict__ decisions,  // [n], zero at the start
                  Trade* __restrict__ trades,        // [n], likewise
                  const float* q,                    // [lanes, NUM_MEMBERS, A]
                  const float* p_up,                 // [lanes]
                  const Bar* __restrict__ bars,      // [n]
                  const Rules* __restrict__ rules,   // [instruments]
                  int lanes) {
  if (const int i = thread_in_grid(); i < lanes)
    step_lane(i, accounts, decisions, trades, q, p_up, bars, rules);
}
EXPORT_KERNEL(backtest_step);
