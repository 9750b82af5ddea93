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

  // What a warp does for its rows, once their Q-values are in. Each of its first lanes ends the
  // step before with `trade(account, q, row, step)`. Then, unless that was the last, it reads the
  // parts of the next states.
  template <int Rows, class Trade>
  __device__ Handover trade_and_read(StateParts<Rows>& parts, Account& account, int first, int step,
                                     Trade trade) const {
    Handover handover;
    if (const int row = first + lane(); step > 0 && lane() < Rows && row < rows) {
      handover = trade(account, q + row * NUM_MEMBERS * world.rules->actions, row, step - 1);
      accounts[row] = account;
    }
    __syncwarp();
    if (step < steps) parts.read(account, world);
    return handover;
  }

  // And once their softmax is in.
  template <int Rows>
  __device__ void bridge(StateParts<Rows>& parts, int first, int step, Handover handover) const {
    float shown = NEUTRAL_PROB;
    if (const int row = first + lane(); lane() < Rows && row < rows) {
      const float next = p_up[row] =
          handover.complete(softmax && step > 0 ? softmax[row * NEXT_BAR_CLASSES + 1] : p_up[row]);
      if (is_bridged) shown = next;
    }
    parts.show(shown);
  }

  // The block's first WARPS warps run the network. The others trade and gather, which they can do
  // while the aux trunk is at work. `states_of(step)` says where that step's states go, and
  // `begin(account, row, step)` does what it can of a trade before the Q-values are in.
  template <int Tiles, bool LanesEnd, class States, class Begin, class Trade>
  __device__ void run(States states_of, Begin begin, Trade trade) const {
    auto& shared = Workspace<Tiles>::open(vectors);
    shared.wait();
    // The states, on their way to the network.
    alignas(16) __shared__ float on_chip[Tiles * TILE_ROWS * STATE_DIM];
    if (uniform_warp() < WARPS)
      answer(shared, on_chip);
    else
      keep_accounts<Tiles, LanesEnd>(on_chip, states_of, begin, trade);
  }

 private:
  // The two kinds of warp meet three times a step, each at an instruction of its own, which
  // `bar.sync` would not allow. Barriers 0 and 1 are taken.
  enum Ready { STATES, Q_VALUES, SOFTMAX };
  template <Ready What>
  __device__ static void meet() {
    asm volatile("barrier.sync %0, %1;" ::"n"(2 + What), "n"(STEPPING_THREADS) : "memory");
  }

  template <int Tiles>
  __device__ void answer(Workspace<Tiles>& shared, const float* states) const {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      WeightStream<4 / Tiles> weights(matrices, FORWARD_INPUT);  // as far ahead as registers allow
      meet<STATES>();
      const auto band =
          load_states<Tiles>(states, uniform_warp() % STATE_BANDS, 0, Tiles * TILE_ROWS);
      write_q(q, band, shared, weights, matrices, Tape<Tiles>(nullptr), nullptr, rows,
              in_every_lane(world.rules->actions), !softmax);
      meet<Q_VALUES>();
      if (softmax) write_softmax(softmax, shared, weights, matrices, rows);
      meet<SOFTMAX>();
    }
  }

  template <int Tiles, bool LanesEnd, class States, class Begin, class Trade>
  __device__ void keep_accounts(float* on_chip, States states_of, Begin begin, Trade trade) const {
    constexpr int ROWS = Tiles * TILE_ROWS / TRADING_WARPS;
    __shared__ StateParts<ROWS> of_warp[TRADING_WARPS];
    auto& parts = of_warp[warp() - WARPS];
    const int within = (warp() - WARPS) * ROWS, first = first_row<Tiles>() + within;
    Account account = own_account<ROWS>(first);
#pragma unroll 1
    for (int step = 0;; ++step) {
      const Handover handover = trade_and_read(parts, account, first, step, trade);
      if (step > 0) meet<SOFTMAX>();
      bridge(parts, first, step, handover);
      if (step == steps) return;
      parts.template write<LanesEnd>(ROWS, on_chip + within * STATE_DIM);
      meet<STATES>();
      parts.template write<LanesEnd>(rows - first, states_of(step) + int64_t{first} * STATE_DIM);
      if (const int row = first + lane(); lane() < ROWS && row < rows) begin(account, row, step);
      __syncwarp();
      meet<Q_VALUES>();
    }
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
