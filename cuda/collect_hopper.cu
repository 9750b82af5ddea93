// `collect` for many environments on Hopper. It gives the same bits.
//
// A warp keeps the same sixteen rows in the network and outside it, so no barrier joins the block:
// one warpgroup can gather and trade while the other has the tensor cores.
#include "act_and_step.cuh"
#include "forward_hopper.cuh"
#include "signature.cuh"
#include "stepping.cuh"

static_assert(sizeof(StateParts<TILE_ROWS>) == STATE_PARTS_BYTES);

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    collect_hopper(STEPPING_PARAMETERS, ENVIRONMENTS_PARAMETERS) {
  const auto stepping = STEPPING(prev_aux_dir_prob, envs);
  WeightRing weights(matrices, softmax != nullptr, steps);
  const float* near = bring_near(vectors);
  auto* parts = reinterpret_cast<StateParts<TILE_ROWS>*>(dynamic_shared + HOPPER_BYTES / 16);
  // Worked out at each use: the network leaves no register to keep it in.
  const auto tile = [] { return blockIdx.x * WARPS + uniform_warp(); };

#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    float* own = states + int64_t{step} * envs * STATE_DIM;
    stepping.gather<false>(parts[uniform_warp()], own, tile() * TILE_ROWS);
    __syncwarp();
    Rows(weights, matrices, vectors, near, no_tape, tile(), envs)
        .forward(q, softmax, own, nullptr, rules->actions);
    __syncwarp();
    stepping.trade<TILE_ROWS>(tile() * TILE_ROWS,
                              [&](int env) { ENVIRONMENTS.advance(env, step, q, bars, rules); });
  }
}
EXPORT_KERNEL(collect_hopper);
