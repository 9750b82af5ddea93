// One step of every backtest lane, a thread each: decide greedily, write it down, and trade on or
// close out. Lanes share no bar, so no two threads write one row.
#include "early_start.cuh"
#include "signature.cuh"
#include "simulator.cuh"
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
  Account account = load_past_l1(accounts + i);
  rules += account.instrument;
  wait_for_previous(q, p_up);
  let_next_start();
  if (account.bars_left == 0) return;

  const Greedy greedy(q + i * NUM_MEMBERS * rules->actions, rules->actions);
  const double target = rules->positions[greedy.action];
  Decision& decided = decisions[account.bar];
  decided.target = target;
  decided.p_up = p_up[i];
#pragma unroll
  for (int a = 0; a < MAX_ACTIONS; ++a) decided.q[a] = greedy.q[a];

  Simulator simulator(account, bars, *rules, trades);
  if (--account.bars_left == 0)
    simulator.finish();
  else
    simulator.step(target);
  accounts[i] = account;

  Decision& reached = decisions[account.bar];
  reached.position = account.position;
  reached.pnl += simulator.pnl;
  const Bar& previous = bars[max(account.bar - 1, 0)];
  reached.net_return = reached.pnl / size_of(previous.close, previous);
}
EXPORT_KERNEL(backtest_step);
