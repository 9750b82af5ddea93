// Sizing by risk, on the host: from each instrument's target to the quantity that it orders.
// `docs/reference/sizing.md` gives the rules. It knows only the closes that it has been shown.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "simulator.cuh"

class Sizer {
 public:
  Sizer(Book& book, std::span<Holding> holdings, const Sizing& sizing)
      : book_(book), holdings_(holdings), sizing_(sizing) {}

  // A bar of that day begins. Returns whether the day's loss keeps the book flat in it.
  bool begin(int day) {
    if (day != book_.day) book_.day = day, book_.opening = book_.equity, book_.locked = false;
    return book_.locked;
  }

  // An instrument has closed a bar, in which its price changed by a share and it made `pnl` points.
  void close(const Mark& mark, const Bar& bar, double change, double pnl, double position) {
    Holding& h = holdings_[mark.instrument];
    book_.equity += pnl * h.point_value;
    step_return_ += h.weight * change;
    h.time = mark.time;
    h.volatility = mark.volatility;
    if (!bar.is_shut) h.filled = h.target;
    h.stuck = bar.is_shut * std::abs(position);
    h.target = mark.target;
    h.worth = size_of(bar.close, bar) * h.point_value;
  }

  // All the bars of this time are in. Only their instruments can change an order.
  void decide(double now) {
    measure(now);
    book_.ruined |= book_.equity <= 0;
    const double limit = sizing_.loss_share * book_.opening;
    book_.locked |= limit > 0 && book_.opening - book_.equity >= LIMIT_REACHED * limit;
    const double stake = weigh() * (book_.ruined ? 0 : book_.equity);
    for (Holding& h : holdings_) {
      if (h.time != now) continue;
      const double wanted = h.weight != 0 ? stake * h.weight / h.target / h.worth : 0;
      const bool goes_on = h.order * h.target > 0;
      if (!goes_on || std::abs(h.scale - wanted) > sizing_.buffer * wanted) h.scale = wanted;
      h.order = h.scale * h.target;
    }
    cap();
  }

 private:
  // Time out of the market says nothing of how much the book moves when it is in.
  void measure(double now) {
    if (book_.breadth > 0) {
      const double elapsed = std::min(now - book_.time, sizing_.patience);
      const double keep = std::exp(-elapsed / sizing_.memory);
      book_.elapsed = keep * book_.elapsed + elapsed;
      book_.variance = keep * book_.variance + step_return_ * step_return_;
      book_.usual_breadth = keep * book_.usual_breadth + book_.breadth * elapsed;
      book_.moves += step_return_ != 0;
    }
    book_.time = now;
    step_return_ = 0;
  }

  // Sets each weight, and returns what the whole book is scaled by.
  double weigh() {
    const auto is_trading = [&](const Holding& h) {
      return h.volatility > 0 && book_.time - h.time <= sizing_.patience;
    };
    const double trading = std::count_if(holdings_.begin(), holdings_.end(), is_trading);
    double leverage = book_.breadth = 0;
    for (Holding& h : holdings_) {
      const double share = is_trading(h) ? h.target / trading : 0;
      h.weight = share != 0 ? share * sizing_.instrument_risk / h.volatility : 0;
      book_.breadth += share * share;
      leverage += std::abs(h.weight);
    }
    const double scale = sizing_.volatility_target ? sizing_.volatility_target / volatility() : 1;
    return std::min(scale, sizing_.max_leverage / leverage);
  }

  // The weights' trailing volatility. It rises at once with a book that is broader than usual.
  double volatility() const {
    // Until it is known, assume the worst of targets within 1: that all move as one.
    if (book_.moves < sizing_.fewest_moves) return sizing_.instrument_risk;
    const double broadening = std::max(book_.breadth * book_.elapsed / book_.usual_breadth, 1.0);
    return std::sqrt(broadening * book_.variance / book_.elapsed * sizing_.year);
  }

  // The buffer, and markets that are shut, must not carry the book over the limit.
  void cap() {
    double open = 0, shut = 0;
    for (const Holding& h : holdings_) {
      (h.time == book_.time ? open : shut) += std::abs(h.order) * h.worth;
      shut += std::max(h.stuck - std::abs(h.order), 0.0) * h.worth;
    }
    const double room = std::max(sizing_.max_leverage * book_.equity - shut, 0.0);
    if (open == 0 || open <= room) return;
    for (Holding& h : holdings_)
      if (h.time == book_.time) h.order = (h.scale *= room / open) * h.target;
  }

  Book& book_;
  std::span<Holding> holdings_;
  const Sizing& sizing_;
  double step_return_ = 0;  // of the weights
};
