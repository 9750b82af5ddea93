// One step of one backtest lane: decide greedily, write it down, and trade on or close out. Lanes
// share no bar, so no two threads write one row.
#pragma once

#include "simulator.cuh"

__device__ inline void step_lane(int i, Account* accounts, Decision* decisions, Trade* trades,
                                 const float* q, const float* p_up, const Bar* bars,
                                 const Rules* rules) {
  Account account = accounts[i];
  if (account.bars_left == 0) return;
  rules += account.instrument;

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
