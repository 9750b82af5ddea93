// Apply the noise to the float32 weights, and lay them out as fragments.cuh reads them.
//
// A block takes a patch; the last blocks take a strip a warp.
#include "fragments.cuh"
#include "signature.cuh"

using Square = float[BAND][BAND + 1];  // the odd width lets columns be read without conflicts

// Which of a band's columns goes to place k of the tensor cores' nth eight, so that a lane's own
// columns are adjacent.
__device__ int scattered(int n, int k) { return k / 2 * LANE_COLUMNS + 2 * n + k % 2; }
__device__ int output_of(int unit) { return scattered(unit, quad()); }

template <class Element>
__device__ uint4 pack_eight(Element element) {
  return {pack_pair(element(0), element(1)), pack_pair(element(2), element(3)),
          pack_pair(element(4), element(5)), pack_pair(element(6), element(7))};
}

__device__ void load_patch(Square& square, const Patch& patch, const float* weights,
                           const float* noise) {
  const int shift = patch.narrow_row == ABSENT ? 0 : patch.narrow_row, column = lane();
#pragma unroll
  for (int k = 0; k < BAND / WARPS; ++k) {
    const int place = k * WARPS + warp(), row = place - shift, index = row * patch.stride + column;
    float x = 0;
    if (row >= 0 && row < patch.rows && column < patch.columns) {
      x = weights[patch.mu + index];
      if (patch.sigma != ABSENT)
        x += weights[patch.sigma + index] *
             (noise[patch.noise_out + row] * noise[patch.noise_in + column]);
    }
    square[place][column] = x;
  }
  __syncthreads();
}

// Four warps write the patch's units, and four its transpose's. A narrow patch has one of each.
__device__ void write_patch(bf16* matrices, const Square& square, const Patch& patch,
                            bool trainable, bool hopper) {
  const bool transposed = warp() >= PATCH_UNITS, narrow = patch.narrow_row != ABSENT;
  const int unit = warp() % PATCH_UNITS, first = lane_in_quad() * LANE_COLUMNS;
  if (transposed && (!trainable || patch.backward == ABSENT)) return;
  if (!transposed && hopper && patch.forward < FORWARD_AUX_TRUNK * WARPS) return;  // never read
  if (narrow && unit != 0) return;

  uint4 word;
  if (!transposed)
    word = pack_eight([&](int k) { return square[narrow ? quad() : output_of(unit)][first + k]; });
  else if (narrow)
    word = pack_eight([&](int k) { return square[narrow_output(k % 2)][output_of(k / 2)]; });
  else
    word = pack_eight([&](int k) { return square[first + k][output_of(unit)]; });
  const int index = transposed ? patch.backward : patch.forward;
  reinterpret_cast<uint4*>(matrices)[index * PATCH_WORDS + unit * LANES + lane()] = word;
}

// wgmma reads the same units, but as four 8 x 8 blocks each. A thread writes one row of one.
__device__ void write_hopper_patch(bf16* matrices, const Square& square, const Patch& patch) {
  const int unit = warp() - PATCH_UNITS, block = lane() / 8;
  if (unit < 0 || patch.hopper == ABSENT) return;
  const float* row = square[scattered(unit, lane() % 8)];
  reinterpret_cast<uint4*>(matrices)[patch.hopper * PATCH_WORDS + unit * LANES + lane()] =
      pack_eight([&](int k) { return row[scattered(block, k)]; });
}

__device__ void pack_strip(float* vectors, const Strip& strip, const float* weights,
                           const float* noise) {
  if (lane() >= strip.length) return;
  float x = weights[strip.mu + lane()];
  if (strip.sigma != ABSENT) x += weights[strip.sigma + lane()] * noise[strip.noise + lane()];
  vectors[strip.packed + lane()] = x;
}

extern "C" __global__ void __launch_bounds__(THREADS) pack(
    bf16* __restrict__ matrices,  // [ALL_SLABS if trainable, else FORWARD_SLABS, WARPS, 32 x 32]
    float* __restrict__ vectors,  // [VECTOR_FLOATS]
    const float* __restrict__ weights,  // flat, by the parameter table
    const float* __restrict__ noise,    // likewise
    const Patch* __restrict__ patches, int patch_count, const Strip* __restrict__ strips,
    int strip_count, bool trainable, bool hopper) {
  __shared__ Square square;
  if (blockIdx.x < patch_count) {
    const Patch patch = patches[blockIdx.x];
    load_patch(square, patch, weights, noise);
    write_patch(matrices, square, patch, trainable, hopper);
    if (hopper) write_hopper_patch(matrices, square, patch);
  } else if (const int strip = (blockIdx.x - patch_count) * WARPS + warp(); strip < strip_count) {
    pack_strip(vectors, strips[strip], weights, noise);
  }
}
EXPORT_KERNEL(pack);
