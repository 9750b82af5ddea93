// Given targets through the kernels' own simulator, on the host: one account, a bar at a time.
#pragma once

#include <cmath>

#define __device__
#include "simulator.cuh"

inline void walk(Fill* fills,            // [n], zero at the start
                 Trade* trades,          // [n], likewise, by entry bar; or null
                 Account* accounts,      // [n], each at its close and before deciding; or null
                 const double* targets,  // [n], the position decided at each close
                 const Bar* bars,        // [n]
                 const Rules& rules, int n) {
  Account account{};
  for (int bar = 1; bar < n; ++bar) {
    Simulator simulator(account, bars, rules, trades);
    simulator.step(targets[bar - 1]);
    if (accounts) accounts[bar] = account;
    if (bar == n - 1) simulator.finish();
    fills[bar] = {account.position, simulator.pnl, simulator.costs, simulator.traded};
  }
}
