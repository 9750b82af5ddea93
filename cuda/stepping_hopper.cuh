// The loop of `stepping.cuh` for many accounts on Hopper. It gives the same bits.
//
// A warp keeps the same sixteen rows in the network and outside it, so no barrier joins the block:
// one warpgroup can gather and trade while the other has the tensor cores.
#pragma once

#include "forward_hopper.cuh"
#include "stepping.cuh"

static_assert(sizeof(StateParts<TILE_ROWS>) == STATE_PARTS_BYTES);

// `no_tape` is always null, but a compiler that knew it would merge the layers that its branches
// keep apart, and run out of registers.
template <bool LanesEnd, class States, class Trade>
__device__ void run_on_hopper(const Stepping& stepping, bf16* no_tape, States states_of,
                              Trade trade) {
  WeightRing weights(stepping.matrices, stepping.softmax != nullptr, stepping.steps);
  Residents::bring(stepping.matrices, stepping.vectors);
  auto* parts = reinterpret_cast<StateParts<TILE_ROWS>*>(dynamic_shared + HOPPER_BYTES / 16);
  // Worked out at each use: the network leaves no register to keep it in.
  const auto tile = [] { return blockIdx.x * WARPS + uniform_warp(); };

#pragma unroll 1
  for (int step = 0;; ++step) {
    const int first = tile() * TILE_ROWS;
    if (first < stepping.rows) {
      Account account = stepping.own_account<TILE_ROWS>(first);
      const Handover handover =
          stepping.trade_and_read(parts[uniform_warp()], account, first, step, trade);
      stepping.bridge(parts[uniform_warp()], first, step, handover);
    }
    if (step == stepping.steps) return;
    float* states = states_of(step);
    parts[uniform_warp()].write<LanesEnd>(stepping.rows - first,
                                          states + int64_t{first} * STATE_DIM);
    __syncwarp();
    Rows(weights, no_tape, tile(), stepping.rows)
        .forward(stepping.q, stepping.softmax, states, nullptr, stepping.world.rules->actions);
    __syncwarp();
  }
}
