// Many steps in one kernel. No account depends on another, so a block takes its own through every
// step: gather, forward, bridge copy, trade. Each gives the bits that its own kernel does.
#pragma once

#include "forward.cuh"
#include "gather.cuh"

// What stays the same from step to step, and what carries a step's answers to its trade.
struct Stepping {
  World world;
  const bf16* matrices;
  const float* vectors;
  bf16* no_tape;
  float* q;        // [rows, NUM_MEMBERS, A]
  float* softmax;  // [rows, NEXT_BAR_CLASSES], or null to leave the aux trunk out
  float* p_up;     // [rows]
  const Account* accounts;
  bool is_bridged;  // whether slot 121 shows `p_up`
  int rows, steps;

  template <bool LanesEnd, int Rows>
  __device__ void gather(StateParts<Rows>& parts, float* states, int first) const {
    parts.template gather<LanesEnd>(states, accounts, is_bridged ? p_up : nullptr, world, first,
                                    rows);
  }

  // Each of a warp's first lanes trades a row.
  template <int Rows, class Trade>
  __device__ void trade(int first, Trade trade_row) const {
    if (const int row = first + lane(); lane() < Rows && row < rows) {
      if (softmax) p_up[row] = softmax[row * NEXT_BAR_CLASSES + 1];
      trade_row(row);
    }
    __syncwarp();
  }

  // `states_of(step)` says where that step's states go, and `trade_row(row, step)` ends it.
  template <int Tiles, bool LanesEnd, class States, class Trade>
  __device__ void run(States states_of, Trade trade_row) const {
    constexpr int ROWS = Tiles * TILE_ROWS / WARPS;  // of a warp, outside the network
    auto& shared = Workspace<Tiles>::open(vectors);
    // Between two passes the activations lie idle.
    static_assert(sizeof(StateParts<ROWS>[WARPS]) <= sizeof(shared.activations));
    auto& parts = reinterpret_cast<StateParts<ROWS>*>(shared.activations)[warp()];
    const int first = first_row<Tiles>() + warp() * ROWS, actions = world.rules->actions;

#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      float* states = states_of(step);
      ForwardWeights<Tiles> weights(matrices, FORWARD_INPUT);
      gather<LanesEnd>(parts, states, first);
      shared.wait();
      forward(q, softmax,
              load_states<Tiles>(states, warp() % STATE_BANDS, first_row<Tiles>(), rows), shared,
              weights, matrices, Tape<Tiles>(no_tape), nullptr, rows, actions);
      __syncthreads();
      trade<ROWS>(first, [&](int row) { trade_row(row, step); });
    }
  }
};

// The first parameters of such a kernel. `no_tape` is always null, but a compiler that knew it
// would merge the layers that its branches keep apart, and run out of registers.
#define STEPPING_PARAMETERS                                                                       \
  float *states, float *q, Nullable<float> softmax, Nullable<bf16> no_tape, const bf16 *matrices, \
      const float *vectors, const Bar *__restrict__ bars, const float *__restrict__ features,     \
      const float *scaler, const Rules *rules, Nullable<const float> forecast, bool is_bridged
#define STEPPING(p_up, rows)                                                                 \
  Stepping {                                                                                 \
    {bars, features, scaler, rules, forecast}, matrices, vectors, no_tape, q, softmax, p_up, \
        accounts, is_bridged, rows, steps                                                    \
  }
