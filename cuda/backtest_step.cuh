// One step of one backtest lane: decide greedily, write it down, and trade on or close out. Lanes
// share no bar, so no two threads write one row.
#pragma once

#include "handover.cuh"
#include "simulator.cuh"

// `q` is this lane's [NUM_MEMBERS, A].
__device__ inline Handover step_lane(Account& account, const float* q, Decision* decisions,
                                     Trade* trades, const Bar* bars, const Rules* rules) {
  if (account.bars_left == 0) return {};
  rules += account.instrument;

  const Greedy greedy(q, rules->actions);
  const double target = rules->positions[greedy.action];
  Decision& decided = decisions[account.bar];
  decided.target = target;
#pragma unroll
  for (int a = 0; a < MAX_ACTIONS; ++a) decided.q[a] = greedy.q[a];

  Simulator simulator(account, bars, *rules, trades);
  if (--account.bars_left == 0)
    simulator.finish();
  else
    simulator.step(target);

  Decision& reached = decisions[account.bar];
  reached.position = account.position;
  reached.pnl += simulator.pnl;
  const Bar& previous = bars[max(account.bar - 1, 0)];
  reached.net_return = reached.pnl / size_of(previous.close, previous);
  return {.record = &decided.p_up};
}
