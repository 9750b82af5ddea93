// The simulator, for one account in one thread. `docs/reference/simulator.md` gives its rules.
//
// `reference/simulator.py` does the same float64 operations in the same order. Sources that step
// an account are built without fused multiply-add, so the two agree to the bit. `walk.hpp` builds
// this file for the host too.
#pragma once

#include "layout.h"

__device__ inline int sign(double x) { return (x > 0) - (x < 0); }

// What stands for a price where a move is a share of it, even at zero or below.
__device__ inline double size_of(double price, const Bar& bar) {
  return fabs(price) < bar.floor ? bar.floor : fabs(price);
}

// Price points as a reward: in typical moves, as they were known at that bar's close.
__device__ inline double in_sigmas(double points, const Bar& bar) {
  return points / size_of(bar.close, bar) / bar.sigma;
}

__device__ inline double unit_fee(const Rules& rules, double price) {
  return rules.cost_rate * fabs(price) + rules.cost_per_unit;
}

__device__ inline double unit_cost(const Rules& rules, double price) {
  return unit_fee(rules, price) + rules.slippage;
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
  double pnl = 0;                    // what the account has gained meanwhile, net, in price points
  double realised = 0;               // the whole net PnL of the trades that have closed meanwhile
  double costs = 0;                  // what it has paid meanwhile
  double paid[NUM_COST_KINDS] = {};  // and for what
  double traded = 0;                 // the value that it has bought and sold
  double allowed = 0;                // its order, or what the market or the loss limit made of that

  // Closed trades go to `trades`, by entry bar, unless it is null.
  __device__ Simulator(Account& account, const Bar* bars, const Rules& rules, Trade* trades)
      : account_(account), bars_(bars), rules_(rules), trades_(trades) {}

  // Trades the next bar, with an order for a target position. Returns its reward.
  __device__ double step(double order, bool is_book_locked = false) {
    Account& a = account_;
    const Bar previous = bars_[a.bar], bar = bars_[a.bar + 1];
    const double held = a.position;

    // Only its next bar shows a feed that a session has ended early.
    if (previous.is_last && !previous.is_shut && held != 0) exit(EXIT_SESSION, previous.close);
    ++a.bar;
    carry(previous, bar);

    if (bar.day != previous.day) a.day_loss = 0;
    const bool is_locked = is_book_locked || a.day_loss >= LIMIT_REACHED;
    allowed = bar.is_shut ? a.position : is_locked ? 0 : order;
    if (!bar.is_shut) at_open(previous, bar, is_locked);
    through_range(bar);

    const double limit = rules_.loss_points + rules_.loss_share * size_of(previous.close, previous);
    if (limit > 0 && !is_locked) a.day_loss -= pnl / limit;
    const double reward = in_sigmas(pnl, previous);
    remember(reward, held, bar.close);
    return reward;
  }

  // 6. The window ends: exit at this bar's close.
  __device__ void finish() {
    if (account_.position != 0) exit(EXIT_END, bars_[account_.bar].close);
  }

 private:
  // 1. From the previous close to this open.
  __device__ void carry(const Bar& previous, const Bar& bar) {
    Account& a = account_;
    const double units = fabs(a.position), nights = bar.day - previous.day;
    if (bar.adjustment != 0) {
      a.stop_price = on_tick(a.stop_price + bar.adjustment);
      a.target_price = on_tick(a.target_price + bar.adjustment);
      a.basis += a.position * bar.adjustment;
    }
    pnl += a.position * (bar.open - (previous.close + bar.adjustment));
    if (bar.funding != 0) charge(COST_FUNDING, a.position * bar.funding);
    if (a.position < 0 && nights != 0)
      charge(COST_BORROWING, units * fabs(previous.close) * rules_.borrow_rate * nights);
    if (bar.is_roll && rules_.roll_cost) {
      const double sold = bar.open - bar.adjustment;
      charge(COST_ROLLS, units * (unit_cost(rules_, sold) + unit_cost(rules_, bar.open)));
      traded += units * (fabs(sold) + fabs(bar.open));
    }
  }

  __device__ void at_open(const Bar& previous, const Bar& bar, bool is_locked) {
    Account& a = account_;
    // 2. A plan that has ended since the last chance to fill ends the trade, and drops the order.
    if (const int reason = has_expired(a.bar - 1) ? EXIT_TIMEOUT : touched(bar.open, bar.open);
        reason != NO_EXIT)
      return exit(reason, bar.open);

    // 3. The order fills.
    if (a.position != 0 && sign(allowed) != sign(a.position))
      exit(is_locked ? EXIT_LOSS_LIMIT : EXIT_SIGNAL, bar.open);
    if (a.position == 0 && allowed != 0) enter(sign(allowed), bar.open, previous);
    if (allowed != a.position) fill(allowed, bar.open);
  }

  // 4 and 5. The range may touch a level; failing that, the plan's time or the session's may be up.
  __device__ void through_range(const Bar& bar) {
    Account& a = account_;
    int reason = NO_EXIT;
    if (a.position != 0 && !bar.is_shut) {
      reason = touched(bar.low, bar.high);
      if (reason == NO_EXIT && has_expired(a.bar)) reason = EXIT_TIMEOUT;
      if (reason == NO_EXIT && bar.is_last) reason = EXIT_SESSION;
    }
    const double price = reason == EXIT_STOP     ? a.stop_price
                         : reason == EXIT_TARGET ? a.target_price
                                                 : bar.close;
    pnl += a.position * (price - bar.open);
    if (bar.funding_within != 0) charge(COST_FUNDING, a.position * bar.funding_within);
    if (reason != NO_EXIT) exit(reason, price);
  }

  // Which level of an enforced plan the prices from low to high reach. The stop goes first.
  __device__ int touched(double low, double high) const {
    const Account& a = account_;
    if (!rules_.brackets || a.position == 0) return NO_EXIT;
    if (a.position > 0 ? low <= a.stop_price : high >= a.stop_price) return EXIT_STOP;
    if (a.position > 0 ? high >= a.target_price : low <= a.target_price) return EXIT_TARGET;
    return NO_EXIT;
  }

  // Whether an enforced plan's time is up by the close of that bar.
  __device__ bool has_expired(int bar) const {
    const Account& a = account_;
    return rules_.brackets && a.position != 0 && bar - a.entry_bar + 1 >= rules_.time_limit;
  }

  __device__ void enter(int side, double price, const Bar& decided) {
    Account& a = account_;
    const double width = decided.sigma * rules_.root_horizon, size = size_of(price, decided);
    a.entry_bar = a.bar;
    a.entry_price = price;
    a.target_price = level(size, side, rules_.target_multiple * width);
    a.stop_price = level(size, -side, rules_.stop_multiple * width);
    a.basis = a.costs = a.best = a.worst = 0;
  }

  // That share of its size away from the entry, and at least a tick.
  __device__ double level(double size, int direction, double share) const {
    const double entry = account_.entry_price;
    const double price = size * (1.0 + direction * share) + (entry - size);
    if (rules_.tick_numerator == 0) return price;
    const double tick = rules_.tick_numerator / rules_.tick_denominator;
    return on_tick(direction * fmax(direction * price, direction * entry + tick));
  }

  __device__ double on_tick(double price) const {
    const double numerator = rules_.tick_numerator, denominator = rules_.tick_denominator;
    return numerator == 0 ? price : rint(price * denominator / numerator) * numerator / denominator;
  }

  __device__ void fill(double position, double price) {
    Account& a = account_;
    const double units = position - a.position;
    a.position = position;
    a.basis += units * price;
    charge(COST_FEES, fabs(units) * unit_fee(rules_, price));
    charge(COST_SLIPPAGE, fabs(units) * rules_.slippage);
    traded += fabs(units) * fabs(price);
  }

  __device__ void charge(int kind, double cost) {
    account_.costs += cost;
    pnl -= cost;
    costs += cost;
    paid[kind] += cost;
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
