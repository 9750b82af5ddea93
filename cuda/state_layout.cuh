// The only device code that lays a state out.
#pragma once

#include "threads.cuh"

// A warp writes one state. Each group is anything that a slot's place in the group can index.
template <class Features>
__device__ inline void assemble_state(float* out, Features market, Features ofi, Features mtf,
                                      const float* portfolio, const float* plan_isv,
                                      float aux_dir_prob) {
  float values[STATE_DIM / LANES];
#pragma unroll
  for (int k = 0; k < STATE_DIM / LANES; ++k) {
    const int slot = k * LANES + lane();
    values[k] = slot < OFI_START             ? market[slot - MARKET_START]
                : slot < MTF_START           ? ofi[slot - OFI_START]
                : slot < PORTFOLIO_START     ? mtf[slot - MTF_START]
                : slot < PLAN_ISV_START      ? portfolio[slot - PORTFOLIO_START]
                : slot < PADDING_START       ? plan_isv[slot - PLAN_ISV_START]
                : slot == AUX_DIR_PROB_INDEX ? aux_dir_prob
                                             : 0.f;
  }
#pragma unroll
  for (int k = 0; k < STATE_DIM / LANES; ++k) out[k * LANES + lane()] = values[k];
}
