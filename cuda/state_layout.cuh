// The only device code that lays a state out.
#pragma once

#include "threads.cuh"

// A warp writes one state, from each group's values in order. Lanes choose an address and then all
// load at once, where a choice among loads would take them one group at a time.
__device__ inline void assemble_state(float* out, const float* market, const float* ofi,
                                      const float* mtf, const float* portfolio,
                                      const float* plan_isv, float aux_dir_prob,
                                      const float* forecast) {
  float
      own[STATE_DIM / LANES];  // all read before any is written, so that no load waits for a store
#pragma unroll
  for (int k = 0; k < STATE_DIM / LANES; ++k) {
    const int slot = k * LANES + lane();
    const float* source = market + (slot - MARKET_START);
    if (slot >= OFI_START) source = ofi + (slot - OFI_START);
    if (slot >= MTF_START) source = mtf + (slot - MTF_START);
    if (slot >= PORTFOLIO_START) source = portfolio + (slot - PORTFOLIO_START);
    if (slot >= PLAN_ISV_START) source = plan_isv + (slot - PLAN_ISV_START);
    if (slot >= PADDING_START)
      source = forecast + min(max(slot - FORECAST_START, 0), FORECAST_DIM - 1);
    const float value = *source;
    own[k] = slot == AUX_DIR_PROB_INDEX             ? aux_dir_prob
             : slot < FORECAST_START + FORECAST_DIM ? value
                                                    : 0;
  }
#pragma unroll
  for (int k = 0; k < STATE_DIM / LANES; ++k) out[k * LANES + lane()] = own[k];
}
