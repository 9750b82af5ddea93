// `collect` for many environments on Hopper. It gives the same bits.
//
// A warp keeps the same sixteen rows in the network and outside it, so no barrier joins the block:
// one warpgroup can gather and trade while the other has the tensor cores.
#include "act_and_step.cuh"
#include "forward_hopper.cuh"
#include "signature.cuh"
#include "stepping.cuh"

static_assert(sizeof(StateParts<TILE_ROWS>) == STATE_PARTS_BYTES);

// `no_tape` is always null, but a compiler that knew it would merge the layers that its branches
// keep apart, and run out of registers.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    collect_hopper(STEPPING_PARAMETERS, ENVIRONMENTS_PARAMETERS, int capacity,
                   Nullable<bf16> no_tape) {
  const auto stepping = STEPPING(prev_aux_dir_prob, envs);
  WeightRing weights(matrices, softmax != nullptr, steps);
  Residents::bring(matrices, vectors);
  auto* parts = reinterpret_cast<StateParts<TILE_ROWS>*>(dynamic_shared + HOPPER_BYTES / 16);
  // Worked out at each use: the network leaves no register to keep it in.
  const auto tile = [] { return blockIdx.x * WARPS + uniform_warp(); };

#pragma unroll 1
  for (int step = 0;; ++step) {
    const int first = tile() * TILE_ROWS;
    if (first < envs) {
      Account account = stepping.own_account<TILE_ROWS>(first);
      const auto trade = [&](Account& own, const float* q, int env, int ended) {
        const Prelude prelude = ENVIRONMENTS.begin(own, env, ended, rules);
        return ENVIRONMENTS.advance(own, prelude, q, env, ended, bars, rules);
      };
      const Handover handover =
          stepping.trade_and_read(parts[uniform_warp()], account, first, step, trade);
      stepping.bridge(parts[uniform_warp()], first, step, handover);
    }
    if (step == steps) return;
    float* own = ENVIRONMENTS.in_ring(states, capacity, step);
    parts[uniform_warp()].write<false>(envs - first, own + int64_t{first} * STATE_DIM);
    __syncwarp();
    Rows(weights, no_tape, tile(), envs).forward(q, softmax, own, nullptr, rules->actions);
    __syncwarp();
  }
}
EXPORT_KERNEL(collect_hopper);
