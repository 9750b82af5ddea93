// Many steps of every backtest lane. `states` is [lanes, STATE_DIM], and keeps the last step's.
#include "backtest_step.cuh"
#include "signature.cuh"
#include "stepping.cuh"

#define BACKTEST_KERNEL(ROWS)                                                                   \
  extern "C" __global__ void __launch_bounds__(STEPPING_THREADS, 1)                             \
      backtest_##ROWS(STEPPING_PARAMETERS, Account* accounts, float* p_up, Decision* decisions, \
                      Trade* trades, int lanes, int steps) {                                    \
    STEPPING(p_up, lanes)                                                                       \
        .run<ROWS / TILE_ROWS, true>([&](int) { return states; },                               \
                                     [](const Account&, int, int) {},                           \
                                     [&](Account& account, const float* q, int, int) {          \
                                       return step_lane(account, q, decisions, trades, bars,    \
                                                        rules);                                 \
                                     });                                                        \
  }                                                                                             \
  EXPORT_KERNEL(backtest_##ROWS)

BACKTEST_KERNEL(16);
BACKTEST_KERNEL(32);
