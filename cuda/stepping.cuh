// Many steps in one kernel. No account depends on another, so a block takes its own through every
// step: gather, forward, bridge copy, trade. Each gives the bits that its own kernel does.
#pragma once

#include "forward.cuh"
#include "gather.cuh"
#include "handover.cuh"

// What stays the same from step to step, and what carries a step's answers to its trade.
struct Stepping {
  World world;
  const bf16* matrices;
  const float* vectors;
  float* q;        // [rows, NUM_MEMBERS, A]
  float* softmax;  // [rows, NEXT_BAR_CLASSES], or null to leave the aux trunk out
  float* p_up;     // [rows]
  Account* accounts;
  bool is_bridged;  // whether slot 121 shows `p_up`
  int rows, steps;

  // This lane's, of a warp's rows from `first`.
  template <int Rows>
  __device__ Account own_account(int first) const {
    const Account account = accounts[own_row<Rows>(first, rows)];
    __syncwarp();  // spare lanes have read what another will write
    return account;
  }

  // What a warp does for its rows, once their Q-values are in. Each of its first
  // lanes ends the step before with `trade(account, q, row, step)`. Then, unless that was the last,
  // it reads the parts of the next states.
  template <int Rows, class Trade>
  __device__ Handover trade_and_read(StateParts<Rows>& parts, Account& account, int first, int step,
                                     Trade trade) const {
    Handover handover;
    if (first >= rows) return handover;
    if (const int row = first + lane(); step > 0 && lane() < Rows && row < rows) {
      handover = trade(account, q + row * NUM_MEMBERS * world.rules->actions, row, step - 1);
      accounts[row] = account;
    }
    __syncwarp();
    if (step < steps) parts.read(account, world);
    return handover;
  }

  // And once their softmax is in, with the first row's at `answered`.
  template <int Rows>
  __device__ void bridge(StateParts<Rows>& parts, int first, int step, Handover handover,
                         const float* answered) const {
    float shown = NEUTRAL_PROB;
    if (const int row = first + lane(); lane() < Rows && row < rows) {
      const float next = p_up[row] = handover.complete(
          softmax && step > 0 ? answered[lane() * NEXT_BAR_CLASSES + 1] : p_up[row]);
      if (is_bridged) shown = next;
    }
    parts.show(shown);
  }

  // The block's first WARPS warps run the network. The others trade and gather, which they can do
  // while the aux trunk is at work. `states_of(step)` says where that step's states go.
  template <int Tiles, bool LanesEnd, class States, class Trade>
  __device__ void run(States states_of, Trade trade) const {
    auto& shared = Workspace<Tiles>::open(vectors);
    shared.wait();
    __shared__ Exchange<Tiles> exchange;
    if (uniform_warp() < WARPS)
      answer(shared, exchange);
    else
      keep_accounts<Tiles, LanesEnd>(exchange, states_of, trade);
    __syncthreads();  // racecheck forgets the last meeting of warps that have left
  }

 private:
  // What passes between the two kinds of warp, but for the Q-values, which are in no hurry.
  template <int Tiles>
  struct Exchange {
    alignas(16) float states[Tiles * TILE_ROWS][STATE_DIM];
    float softmax[Tiles * TILE_ROWS][NEXT_BAR_CLASSES];
  };

  // They meet three times a step, each kind at an instruction of its own, which `bar.sync` would
  // not allow. Barriers 0 and 1 are taken.
  enum Ready { STATES, Q_VALUES, SOFTMAX };
  template <Ready What>
  __device__ static void meet() {
    asm volatile("barrier.sync %0, %1;" ::"n"(2 + What), "n"(STEPPING_THREADS) : "memory");
  }

  template <int Tiles>
  __device__ void answer(Workspace<Tiles>& shared, Exchange<Tiles>& exchange) const {
    const int own_rows = rows - first_row<Tiles>();
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      WeightStream<4 / Tiles> weights(matrices, FORWARD_INPUT);  // as far ahead as registers allow
      meet<STATES>();
      const auto band = load_states<Tiles>(exchange.states[0], warp() % STATE_BANDS, 0, own_rows);
      write_q(q, band, shared, weights, matrices, Tape<Tiles>(nullptr), nullptr, rows,
              world.rules->actions, !softmax);
      meet<Q_VALUES>();
      if (softmax) write_softmax(exchange.softmax[0], shared, weights, matrices, 0, own_rows);
      meet<SOFTMAX>();
    }
  }

  template <int Tiles, bool LanesEnd, class States, class Trade>
  __device__ void keep_accounts(Exchange<Tiles>& exchange, States states_of, Trade trade) const {
    constexpr int ROWS = Tiles * TILE_ROWS / TRADING_WARPS;
    __shared__ StateParts<ROWS> of_warp[TRADING_WARPS];
    auto& parts = of_warp[warp() - WARPS];
    const int within = (warp() - WARPS) * ROWS, first = first_row<Tiles>() + within;
    Account account = own_account<ROWS>(first);
#pragma unroll 1
    for (int step = 0;; ++step) {
      const Handover handover = trade_and_read(parts, account, first, step, trade);
      if (step > 0) meet<SOFTMAX>();
      bridge(parts, first, step, handover, exchange.softmax[within]);
      if (step == steps) break;
      parts.template write<LanesEnd>(rows - first, exchange.states[within]);
      meet<STATES>();
      parts.template write<LanesEnd>(rows - first, states_of(step) + int64_t{first} * STATE_DIM);
      meet<Q_VALUES>();
    }
    if (softmax && lane() < min(ROWS, rows - first) * NEXT_BAR_CLASSES)
      softmax[first * NEXT_BAR_CLASSES + lane()] =
          exchange.softmax[within + lane() / NEXT_BAR_CLASSES][lane() % NEXT_BAR_CLASSES];
  }
};

// The first parameters of such a kernel.
#define STEPPING_PARAMETERS                                                                     \
  float *states, float *q, Nullable<float> softmax, const bf16 *matrices, const float *vectors, \
      const Bar *__restrict__ bars, const float *__restrict__ features, const float *scaler,    \
      const Rules *rules, Nullable<const float> forecast, bool is_bridged
#define STEPPING(p_up, rows)                                                                  \
  Stepping {                                                                                  \
    {bars, features, scaler, rules, forecast}, matrices, vectors, q, softmax, p_up, accounts, \
        is_bridged, rows, steps                                                               \
  }
