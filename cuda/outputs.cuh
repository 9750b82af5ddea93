// What becomes of the last layers' outputs. `first_row` is that of the fragment's first tile.
#pragma once

#include "fragments.cuh"

// Q = V + Adv - mean(Adv). Outputs between the last advantage and the value are zero.
template <int Tiles>
__device__ inline void write_dueling(float* q, const Narrow<Tiles>& streams, int member,
                                     int first_row, int rows, int actions) {
  const float share = -1.f / actions;
#pragma unroll
  for (int i = 0; i < 2 * Tiles; ++i) {
    const auto [even, odd] = streams.at[i];
    const bool has_value = narrow_output(1) == VALUE_OUTPUT;
    const float shift = quad_sum(fmaf(share, even + (has_value ? 0 : odd), has_value ? odd : 0));
    const int row = first_row + row_in_block(i);
#pragma unroll
    for (int c = 0; c < 2; ++c)
      if (row < rows && narrow_output(c) < actions)
        q[(row * NUM_MEMBERS + member) * actions + narrow_output(c)] = streams.at[i][c] + shift;
  }
}

// Outputs past the classes get minus infinity.
template <int Tiles>
__device__ inline Narrow<Tiles> log_softmax(Narrow<Tiles> logits, int classes) {
  logits.each([&](float& x, int, int c) { x = narrow_output(c) < classes ? x : -INFINITY; });
#pragma unroll
  for (float (&row)[2] : logits.at) {
    float top = fmaxf(row[0], row[1]);
    top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 1));
    top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 2));
    const float log_total = logf(quad_sum(__fadd_rn(expf(row[0] - top), expf(row[1] - top))));
    row[0] = row[0] - top - log_total;
    row[1] = row[1] - top - log_total;
  }
  return logits;
}

template <int Tiles>
__device__ inline void write_next_bar(float* softmax, const Narrow<Tiles>& logits, int first_row,
                                      int rows) {
  static_assert(NEXT_BAR_HEAD == 0 && NEXT_BAR_CLASSES == 2);
  log_softmax(logits, NEXT_BAR_CLASSES).each([&](float log_p, int i, int c) {
    if (const int row = first_row + row_in_block(i); row < rows && lane_in_quad() == 0)
      softmax[row * NEXT_BAR_CLASSES + c] = expf(log_p);
  });
}
