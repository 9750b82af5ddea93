// The layers that the fused kernels are composed of. `reference/layers.py` is their definition.
#pragma once

#include "async_copy.cuh"
#include "fragments.cuh"
#include "tape.cuh"

// A block's dynamic shared memory.
//
// Layers take turns at two activations. A warp writes one only after a barrier that every warp
// reached having read it for the last time, so publishing needs no barrier before the write.
template <int Tiles, int Activations = 2>
struct Workspace {
  Activation<Tiles> activations[Activations];
  float2 row_sums[Tiles * TILE_ROWS][WARPS];
  float vectors[VECTOR_FLOATS];  // from global memory, a bias would queue behind the weights

  // Starts to copy the first `floats` of the vectors. They are there after `wait`.
  __device__ static Workspace& open(const float* vectors, int floats = VECTOR_FLOATS) {
    extern __shared__ uint4 memory[];
    uint32_t bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    if (bytes != sizeof(Workspace)) __trap();  // ops/cuda/tiles.py is out of step

    Workspace& workspace = *reinterpret_cast<Workspace*>(memory);
    for (int i = 4 * threadIdx.x; i < floats; i += 4 * THREADS)
      copy_async(workspace.vectors + i, vectors + i);
    close_copy_group();
    return workspace;
  }

  __device__ void wait() const {
    wait_for_copies<0>();
    __syncthreads();
  }

  // This lane's columns of the vector at `offset`.
  __device__ Columns columns(int offset) const {
    return Columns(vectors + offset + first_column());
  }

  // Turns each lane's two partial sums for each of its rows into the two means over the whole row.
  __device__ void average_rows(Fragment<Tiles, 2>& x) {
    x.each([](float& part, int, int) { part = quad_sum(part); });
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      if (lane_in_quad() == 0) row_sums[row_in_block(i)][warp()] = {x.at[i][0], x.at[i][1]};
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      const float4 two_warps = reinterpret_cast<float4*>(row_sums[row_in_block(i)])[lane_in_quad()];
      x.at[i][0] = quad_sum(two_warps.x + two_warps.z) * (1.f / HIDDEN_DIM);
      x.at[i][1] = quad_sum(two_warps.y + two_warps.w) * (1.f / HIDDEN_DIM);
    }
  }
};

// This warp's band of the block's states, with zeros for rows past the last.
template <int Tiles>
__device__ inline Band<Tiles> load_states(const float* states, int rows) {
  Columns loaded[2 * Tiles];
#pragma unroll
  for (int i = 0; i < 2 * Tiles; ++i)
    if (const int row = row_in_grid<Tiles>(i); row < rows && warp() < STATE_BANDS)
      loaded[i] = Columns(states + int64_t{row} * STATE_DIM + first_column());
  Band<Tiles> band;
  band.each([&](float& x, int i, int c) { x = loaded[i].at[c]; });
  return band;
}

template <int Tiles>
__device__ inline void add_bias(Band<Tiles>& y, const Columns& bias) {
  y.each([&](float& x, int, int c) { x += bias.at[c]; });
}

template <int Tiles>
__device__ inline Narrow<Tiles> narrow_bias(const float* bias) {
  Narrow<Tiles> y;
  y.each([&](float& x, int, int c) { x = bias[narrow_output(c)]; });
  return y;
}

template <int Bands = WARPS, int Tiles, int Depth>
__device__ inline Band<Tiles> linear(const Activation<Tiles>& x, WeightStream<Depth>& weights,
                                     const Columns& bias = {}) {
  Band<Tiles> y;
  y.each([&](float& sum, int, int c) { sum = bias.at[c]; });
  weights.template apply<Bands>(y, x);
  return y;
}

// A NaN stays a NaN, so that it shows in the loss.
template <int Tiles>
__device__ inline Band<Tiles> relu(Band<Tiles> y) {
  y.each([](float& x, int, int) { asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x)); });
  return y;
}

template <int Tiles>
__device__ inline Band<Tiles> relu_backward(Band<Tiles> dy, const Operand<Tiles>& y) {
  dy.each([&](float& d, int i, int c) { d = y.value(i, c) != 0 ? d : 0; });
  return dy;
}
