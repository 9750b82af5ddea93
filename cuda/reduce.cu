// Sum the partial gradients, in a fixed order, into the flat gradient. A noisy layer's sigma gets
// its mu's gradient times the noise.
//
// A block takes a strip or a patch. The aux heads' come from `aux_param_specs`; see placement.py.
#include "signature.cuh"
#include "threads.cuh"

// `count` partial sums of every element, `step` floats apart.
struct Partials {
  const float* first;
  int count, step;
};

// A strip may have a partial for every tile of the batch, so the warps share them out.
__device__ void reduce_strip(float* gradient, const Strip& strip, Partials partials,
                             const float* noise) {
  __shared__ float of_warp[WARPS][LANES];
  float sum = 0;
  if (lane() < strip.length) {
#pragma unroll 16
    for (int part = warp(); part < partials.count; part += WARPS)
      sum += partials.first[part * partials.step + lane()];
  }
  of_warp[warp()][lane()] = sum;
  __syncthreads();
  if (threadIdx.x >= strip.length) return;

  for (int w = 1; w < WARPS; ++w) sum += of_warp[w][lane()];
  gradient[strip.mu + lane()] = sum;
  if (strip.sigma != ABSENT) gradient[strip.sigma + lane()] = sum * noise[strip.noise + lane()];
}

__device__ void reduce_patch(float* gradient, const Patch& patch, Partials partials,
                             const float* noise) {
  constexpr int ROWS = BAND / WARPS;
  const int column = lane();
  if (column >= patch.columns) return;

  float sums[ROWS] = {};
#pragma unroll 4
  for (int part = 0; part < partials.count; ++part)
#pragma unroll
    for (int k = 0; k < ROWS; ++k)
      if (const int row = k * WARPS + warp(); row < patch.rows)
        sums[k] += partials.first[part * partials.step + row * PRODUCT_WIDTH + column];

#pragma unroll
  for (int k = 0; k < ROWS; ++k) {
    const int row = k * WARPS + warp(), index = row * patch.stride + column;
    if (row >= patch.rows) continue;
    gradient[patch.mu + index] = sums[k];
    if (patch.sigma != ABSENT)
      gradient[patch.sigma + index] =
          sums[k] * (noise[patch.noise_out + row] * noise[patch.noise_in + column]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    reduce(float* __restrict__ gradient,     // flat, by the parameter table
           const float* __restrict__ noise,  // likewise
           const Strip* __restrict__ strips, int strip_count, const Patch* __restrict__ patches,
           const float* __restrict__ partials,  // [splits, split_floats], from weight_gradients
           int splits, int split_floats,
           const float* __restrict__ elementwise_partials,  // [tiles, ELEMENTWISE_FLOATS],
                                                            // from q_backward
           int tiles) {
  if (blockIdx.x >= strip_count) {
    const Patch patch = patches[blockIdx.x - strip_count];
    return reduce_patch(gradient, patch, {partials + patch.partial, splits, split_floats}, noise);
  }
  const Strip strip = strips[blockIdx.x];
  const Partials source =
      strip.partial == ABSENT
          ? Partials{elementwise_partials + strip.packed, tiles, ELEMENTWISE_FLOATS}
          : Partials{partials + strip.partial, splits, split_floats};
  reduce_strip(gradient, strip, source, noise);
}
EXPORT_KERNEL(reduce);
