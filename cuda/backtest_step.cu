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
  const int i = thread_in_grid();
  if (i >= lanes) return;
  Account account = accounts[i];
  step_lane(account, q + i * NUM_MEMBERS * rules->actions, decisions, trades, bars, rules)
      .complete(p_up[i]);
  accounts[i] = account;
}
EXPORT_KERNEL(backtest_step);
