// Given targets through the kernels' own simulator, on the host, a bar at a time.
#pragma once

#include <cmath>

#define __device__
#include "simulator.cuh"
#include "sizer.hpp"

// What they did in each bar, in price points. Zero at the start. All from `position` on, or from
// `paid` on, may be null.
struct Fills {
  double *pnl, *position, *target, *costs, *traded, *paid[NUM_COST_KINDS];

  void write(int bar, const Account& account, const Simulator& simulator, double in_force) const {
    pnl[bar] = simulator.pnl;
    if (!position) return;
    position[bar] = account.position;
    target[bar] = in_force;
    costs[bar] = simulator.costs;
    traded[bar] = simulator.traded;
    if (!paid[0]) return;
    for (int kind = 0; kind < NUM_COST_KINDS; ++kind) paid[kind][bar] = simulator.paid[kind];
  }
};

// One account, in units. It is inlined whole, so a call with no `accounts` drops what only they keep.
[[gnu::flatten, gnu::always_inline]] inline void walk(
    Fills fills,            // [n]
    Trade* trades,          // [n], zero at the start, by entry bar; or null
    Account* accounts,      // [n], each at its close and before deciding; or null
    const double* targets,  // [n], the position decided at each close
    const Bar* bars,        // [n]
    const Rules rules, int n) {
  Account account{};
  for (int bar = 1; bar < n; ++bar) {
    Simulator simulator(account, bars, rules, trades);
    simulator.step(targets[bar - 1]);
    if (accounts) accounts[bar] = account;
    if (bar == n - 1) simulator.finish();
    fills.write(bar, account, simulator, simulator.allowed);
  }
}

// The bar's return, without the hours that the session or a halt keeps a flat account out of.
inline double change_held(const Account& account, const Bar& previous, const Bar& bar) {
  const bool is_kept_out = account.position == 0 && (previous.is_last || previous.is_shut);
  if (is_kept_out && bar.is_shut) return 0;
  const double before = is_kept_out ? bar.open : previous.close + bar.adjustment;
  return (bar.close - before) / size_of(before, bar);
}

// An account for each instrument, sized by risk from the equity that they share.
inline void walk_book(Fills fills,    // [bars]
                      Trade* trades,  // [bars], zero at the start, by entry bar; or null
                      Book& book,
                      Holding* holdings,   // [instruments]
                      Account* accounts,   // [instruments], with `bar` and `bars_left`
                      const Mark* marks,   // [n], in order of time
                      const Bar* bars,     // [bars]
                      const Rules* rules,  // [instruments]
                      const Sizing& sizing, int instruments, int n) {
  Sizer sizer(book, {holdings, holdings + instruments}, sizing);
  for (int i = 0; i < n; ++i) {
    Mark mark = marks[i];
    Account& account = accounts[mark.instrument];
    Simulator simulator(account, bars, rules[mark.instrument], trades);
    const Bar& bar = bars[mark.bar];
    const bool is_locked = sizer.begin(bar.day);
    double change = 0;
    if (account.bar < mark.bar) {
      change = change_held(account, bars[account.bar], bar);
      simulator.step(holdings[mark.instrument].order, is_locked);
    }
    if (--account.bars_left == 0) simulator.finish(), mark.target = 0;

    sizer.close(mark, bar, change, simulator.pnl, account.position);
    fills.write(mark.bar, account, simulator, holdings[mark.instrument].filled);
    if (i == n - 1 || marks[i + 1].time != mark.time) sizer.decide(mark.time);
  }
}
