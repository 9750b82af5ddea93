// Apply the noise to the float32 weights, and lay them out as fragments.cuh reads them.
//
// A block takes a patch; the last blocks take a strip a warp.
#include "pack.cuh"
#include "signature.cuh"

__device__ void load_patch(Square& square, const Patch& patch, const float* weights,
                           const float* noise) {
#pragma unroll
  for (int k = 0; k < PATCH_SHARE; ++k) {
    const Element e(patch, k);
    float x = e.exists ? weights[patch.mu + e.index] : 0;
    if (e.exists && patch.sigma != ABSENT)
      x = fmaf(weights[patch.sigma + e.index],
               noise[patch.noise_of_rows + e.row] * noise[patch.noise_of_columns + lane()], x);
    square[e.place][lane()] = x;
  }
  __syncthreads();
}

__device__ void pack_strip(float* vectors, const Strip& strip, const float* weights,
                           const float* noise) {
  if (lane() >= strip.length) return;
  float x = weights[strip.mu + lane()];
  if (strip.sigma != ABSENT)
    x = fmaf(weights[strip.sigma + lane()], noise[strip.noise + lane()], x);
  vectors[strip.packed + lane()] = x;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    pack(bf16* __restrict__ matrices,        // see PackedMatrices
         float* __restrict__ vectors,        // [VECTOR_FLOATS]
         const float* __restrict__ weights,  // flat, by the parameter table
         const float* __restrict__ noise,    // likewise
         const Patch* __restrict__ patches, int patch_count, const Strip* __restrict__ strips,
         int strip_count, bool trainable, bool hopper) {
  __shared__ Square square;
  if (blockIdx.x < patch_count) {
    const Patch patch = patches[blockIdx.x];
    load_patch(square, patch, weights, noise);
    PackedMatrices{matrices, trainable, hopper}.write(square, patch);
  } else if (const int strip = (blockIdx.x - patch_count) * WARPS + warp(); strip < strip_count) {
    pack_strip(vectors, strips[strip], weights, noise);
  }
}
EXPORT_KERNEL(pack);
