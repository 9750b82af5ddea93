// `backtest` for many lanes on Hopper.
#include "backtest_step.cuh"
#include "signature.cuh"
#include "stepping_hopper.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    backtest_hopper(STEPPING_PARAMETERS, Account* accounts, float* p_up, Decision* decisions,
                    Trade* trades, int lanes, int steps, Nullable<bf16> no_tape) {
  run_on_hopper<true>(
      STEPPING(p_up, lanes), no_tape, [&](int) { return states; },
      [&](Account& account, const float* q, int, int) {
        return step_lane(account, q, decisions, trades, bars, rules);
      });
}
EXPORT_KERNEL(backtest_hopper);
