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
    uint32_t bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    if (bytes != sizeof(Workspace)) __trap();  // ops/cuda/tiles.py is out of step

    Workspace& workspace = *reinterpret_cast<Workspace*>(dynamic_shared);
    copy_floats_async(workspace.vectors, vectors, floats);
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
    sync_warps();
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      const float4 two_warps = reinterpret_cast<float4*>(row_sums[row_in_block(i)])[lane_in_quad()];
      x.at[i][0] = quad_sum(two_warps.x + two_warps.z) * (1.f / HIDDEN_DIM);
      x.at[i][1] = quad_sum(two_warps.y + two_warps.w) * (1.f / HIDDEN_DIM);
    }
  }
};

// One band of some states. Rows past the last repeat it, so that no branch holds up the loads.
template <int Tiles>
__device__ inline Band<Tiles> load_states(const float* states, int band, int first_row, int rows) {
  Columns loaded[2 * Tiles];
#pragma unroll
  for (int i = 0; i < 2 * Tiles; ++i) {
    const int64_t row = min(first_row + row_in_block(i), rows - 1);
    loaded[i] = Columns(states + row * STATE_DIM + first_column(band));
  }
  Band<Tiles> x;
  x.each([&](float& value, int i, int c) { value = loaded[i].at[c]; });
  return x;
}

// LayerNorm, in three steps. First a lane's sums of x and of x squared, for each of its rows.
template <int Tiles>
__device__ inline Fragment<Tiles, 2> moment_sums(Band<Tiles> h) {
  Fragment<Tiles, 2> sums;
  h.each([&](float x, int i, int) {
    sums.at[i][0] += x;
    sums.at[i][1] = fmaf(x, x, sums.at[i][1]);
  });
  return sums;
}

// Then, from those two means over whole rows, a zero mean and a unit variance.
template <int Tiles>
struct Normaliser {
  float mean[2 * Tiles], inverse_std[2 * Tiles];

  __device__ explicit Normaliser(const Fragment<Tiles, 2>& moments) {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      mean[i] = moments.at[i][0];
      inverse_std[i] =
          rsqrtf(fmaxf(fmaf(-mean[i], mean[i], moments.at[i][1]), 0) + float(NORM_EPS));
    }
  }

  __device__ Band<Tiles> apply(Band<Tiles> h) const {
    h.each([&](float& x, int i, int) { x = (x - mean[i]) * inverse_std[i]; });
    return h;
  }

  __device__ void save(float* inverse_stds, int norm, int first_row) const {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      inverse_stds[(first_row + row_in_block(i)) * (NUM_BLOCKS + 1) + norm] = inverse_std[i];
  }
};

// Last, the norm's own weight and bias.
template <int Tiles>
__device__ inline Band<Tiles> scale_and_shift(Band<Tiles> unit, const Columns& weight,
                                              const Columns& bias) {
  unit.each([&](float& x, int, int c) { x = fmaf(x, weight.at[c], bias.at[c]); });
  return unit;
}

template <int Tiles>
__device__ inline Band<Tiles> broadcast(const Columns& bias) {
  Band<Tiles> y;
  y.each([&](float& x, int, int c) { x = bias.at[c]; });
  return y;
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
                                     const Columns& bias = {}, bool is_last = false) {
  Band<Tiles> y = broadcast<Tiles>(bias);
  weights.template apply<Bands>(y, x, is_last);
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
