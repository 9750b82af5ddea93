// The only device code that lays a state out.
#pragma once

#include "threads.cuh"

// A warp writes one state, from each group's values in order.
__device__ inline void assemble_state(float* out, const float* market, const float* ofi,
                                      const float* mtf, const float* portfolio,
                                      const float* plan_isv, float aux_dir_prob,
                                      const float* forecast) {
#pragma unroll
  for (int first = 0; first < STATE_DIM; first += LANES) {
    const int slot = first + lane();
    out[slot] = slot < OFI_START                       ? market[slot - MARKET_START]
                : slot < MTF_START                     ? ofi[slot - OFI_START]
                : slot < PORTFOLIO_START               ? mtf[slot - MTF_START]
                : slot < PLAN_ISV_START                ? portfolio[slot - PORTFOLIO_START]
                : slot < PADDING_START                 ? plan_isv[slot - PLAN_ISV_START]
                : slot == AUX_DIR_PROB_INDEX           ? aux_dir_prob
                : slot < FORECAST_START + FORECAST_DIM ? forecast[slot - FORECAST_START]
                                                       : 0.f;
  }
}
