// The simulator, for one account in one thread. `docs/reference/simulator.md` gives its rules.
//
// `reference/simulator.py` does the same float64 operations in the same order. Sources that step
// an account are built without fused multiply-add, so the two agree to the bit. `walk.hpp` builds
// this file for the host too.
#pragma once

#include "layout.h"

__device__ inline int sign(double x) { return (x > 0) - (x < 0); }

__device__ inline double unit_cost(const Rules& rules, double price) {
  return rules.cost_rate * fabs(price) + rules.cost_per_unit;
}

// The mean of the members' Q-values for one account, and the first best action by it.
struct Greedy {
  float q[MAX_ACTIONS] = {};
  int action = 0;

  __device__ Greedy(const float* members, int actions) {
    float best = 0;
#pragma unroll
    for (int a = 0; a < MAX_ACTIONS; ++a) {
      if (a >= actions) continue;
#pragma unroll
      for (int m = 0; m < NUM_MEMBERS; ++m) q[a] += members[m * actions + a];
      q[a] /= NUM_MEMBERS;
      if (a == 0 || q[a] > best) best = q[a], action = a;
    }
  }
};

class Simulator {
 public:
  double pnl = 0;       // what the account has gained meanwhile, net, in price points
  double realised = 0;  // the whole net PnL of the trades that have closed meanwhile
  double costs = 0;     // what it has paid meanwhile
  double traded = 0;    // and the value that it has bought and sold

  // Closed trades go to `trades`, by entry bar, unless it is null.
  __device__ Simulator(Account& account, const Bar* bars, const Rules& rules, Trade* trades)
      : account_(account), bars_(bars), rules_(rules), trades_(trades) {}

  // Trades the next bar, with an order for a target position. Returns its reward.
  __device__ double step(double order) {
    Account& a = account_;
    const Bar previous = bars_[a.bar], bar = bars_[++a.bar];
    const double held = a.position;

    a.stop_price += bar.adjustment;
    a.target_price += bar.adjustment;
    a.basis += held * bar.adjustment;
    pnl += held * (bar.open - (previous.close + bar.adjustment));

    // 1. An open through the stop or the target ends the trade, and drops the order.
    if (const int gapped = touched(bar.open, bar.open); gapped != NO_EXIT) {
      exit(gapped, bar.open);
      order = 0;
    }

    // 2. The order fills at the open.
    if (a.position != 0 && sign(order) != sign(a.position)) exit(EXIT_SIGNAL, bar.open);
    if (a.position == 0 && order != 0) enter(sign(order), bar.open, previous.sigma);
    fill(order, bar.open);

    // 3 and 4. The range may touch a level; failing that, time may be up.
    int reason = touched(bar.low, bar.high);
    const bool expired = a.bar - a.entry_bar + 1 >= rules_.time_limit;
    if (rules_.brackets && reason == NO_EXIT && order != 0 && expired) reason = EXIT_TIMEOUT;
    const double price = reason == EXIT_STOP     ? a.stop_price
                         : reason == EXIT_TARGET ? a.target_price
                                                 : bar.close;
    pnl += order * (price - bar.open);
    if (reason != NO_EXIT) exit(reason, price);

    const double reward = pnl / previous.close / previous.sigma;
    remember(reward, held, bar.close);
    return reward;
  }

  // 5. The window ends: exit at this bar's close.
  __device__ void finish() {
    if (account_.position != 0) exit(EXIT_END, bars_[account_.bar].close);
  }

 private:
  // Which level of an enforced plan the prices from low to high reach. The stop goes first.
  __device__ int touched(double low, double high) const {
    const Account& a = account_;
    if (!rules_.brackets || a.position == 0) return NO_EXIT;
    if (a.position > 0 ? low <= a.stop_price : high >= a.stop_price) return EXIT_STOP;
    if (a.position > 0 ? high >= a.target_price : low <= a.target_price) return EXIT_TARGET;
    return NO_EXIT;
  }

  __device__ void enter(int side, double price, double sigma) {
    Account& a = account_;
    const double width = sigma * rules_.root_horizon;
    a.entry_bar = a.bar;
    a.entry_price = price;
    a.target_price = price * (1.0 + side * rules_.target_multiple * width);
    a.stop_price = price * (1.0 - side * rules_.stop_multiple * width);
    a.basis = a.costs = a.best = a.worst = 0;
  }

  __device__ void fill(double position, double price) {
    Account& a = account_;
    const double units = position - a.position, cost = fabs(units) * unit_cost(rules_, price);
    a.position = position;
    a.basis += units * price;
    a.costs += cost;
    pnl -= cost;
    costs += cost;
    traded += fabs(units) * fabs(price);
  }

  __device__ void exit(int reason, double price) {
    Account& a = account_;
    const int side = sign(a.position);
    fill(0, price);
    const double gross = 0.0 - a.basis;
    a.last_trade = gross - a.costs;
    realised += a.last_trade;
    if (!trades_) return;
    trades_[a.entry_bar] = {.side = side,
                            .exit_bar = a.bar,
                            .exit_reason = reason,
                            .entry_price = a.entry_price,
                            .exit_price = price,
                            .stop_price = a.stop_price,
                            .target_price = a.target_price,
                            .gross_pnl = gross,
                            .pnl = a.last_trade};
  }

  // Updates the figures that only the state reads.
  __device__ void remember(double reward, double held, double close) {
    constexpr double KEEP = 1.0 - ACCOUNT_FORGETTING;
    Account& a = account_;
    const double gross = a.position * close - a.basis;
    a.best = fmax(a.best, gross);
    a.worst = fmin(a.worst, gross);
    a.last_trade *= KEEP;
    a.last_reward = reward;
    a.mean_reward = KEEP * a.mean_reward + ACCOUNT_FORGETTING * reward;
    a.drawdown = fmax(KEEP * a.drawdown - reward, 0.0);
    a.turnover = KEEP * a.turnover + ACCOUNT_FORGETTING * (sign(a.position) != sign(held));
  }

  Account& account_;
  const Bar* bars_;
  const Rules& rules_;
  Trade* trades_;
};
