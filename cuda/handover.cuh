// A trade needs only the Q-values, so it can be made before the network has its p_up.
#pragma once

#include "layout.h"

// What the trade leaves to be done with that.
struct Handover {
  float* record = nullptr;  // where it is to be written down, if anywhere
  bool is_new_episode = false;

  // Returns what the next state is to show.
  __device__ float complete(float p_up) const {
    if (record) *record = p_up;
    return is_new_episode ? float(NEUTRAL_PROB) : p_up;
  }
};
