// Where a thread stands, and sums across threads. Every sum has a fixed order, so it gives the same
// bits in every run.
#pragma once

#include "layout.h"

constexpr unsigned ALL_LANES = 0xffffffff;

__device__ inline int lane() { return threadIdx.x % LANES; }
__device__ inline int warp() { return threadIdx.x / LANES; }
__device__ inline int thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A value, in a form that the compiler knows to be the same in every lane.
__device__ inline int in_every_lane(int x) { return __shfl_sync(ALL_LANES, x, 0); }
__device__ inline int uniform_warp() { return in_every_lane(warp()); }

// Sums over the lanes whose numbers differ only in the bits from First up to, not including, Last.
template <int First, int Last, class T>
__device__ inline T lane_sum(T x) {
#pragma unroll
  for (int bit = First; bit < Last; bit *= 2) x += __shfl_xor_sync(ALL_LANES, x, bit);
  return x;
}

// A barrier for THREADS threads, which leaves out any further warps of the block.
template <int Number = 0>
__device__ inline void sync_warps() {
  asm volatile("bar.sync %0, %1;" ::"n"(1 + Number), "n"(THREADS) : "memory");
}

// Each of those threads gets the total. A kernel may call this once for each type.
template <class T>
__device__ inline T block_sum(T x) {
  __shared__ T of_warp[WARPS];
  x = lane_sum<1, LANES>(x);
  if (lane() == 0) of_warp[warp()] = x;
  sync_warps();
  return lane_sum<1, WARPS>(of_warp[lane() % WARPS]);
}

// A warp copies one state, 16 bytes a lane. The original is not worth its place in the cache.
__device__ inline void copy_state(float* to, int64_t to_row, const float* from, int64_t from_row) {
  static_assert(STATE_DIM == 4 * LANES);
  reinterpret_cast<float4*>(to)[to_row * LANES + lane()] =
      __ldcs(reinterpret_cast<const float4*>(from) + from_row * LANES + lane());
}
