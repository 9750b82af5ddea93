// What the forward passes leave for the backward passes, and both for weight_gradients.
//
// The tape is [row tiles][TAPE_BANDS][16 rows][32 columns] in bf16, so a warp's store is one run of
// 512 bytes. geometry.py says which band holds what.
#pragma once

#include "fragments.cuh"

constexpr int ROW_WORDS = BAND / LANE_COLUMNS;  // of 16 bytes
constexpr int TAPE_BAND_WORDS = TILE_ROWS * ROW_WORDS;

// A row's words are swizzled, so that a straight copy in shared memory can be read by columns
// without bank conflicts. This is the pattern that wgmma calls the 64-byte swizzle.
__device__ inline int word_in_band(int row, int word) {
  return row * ROW_WORDS + (word ^ row / 2 % ROW_WORDS);
}

// Some tiles of the tape: by default, this block's. With no tape, saving does nothing.
template <int Tiles>
class Tape {
 public:
  __device__ explicit Tape(bf16* tape, int64_t first_tile = blockIdx.x * Tiles)
      : words_(tape ? reinterpret_cast<uint4*>(tape) + first_tile * TAPE_BANDS * TAPE_BAND_WORDS
                    : nullptr) {}

  __device__ explicit operator bool() const { return words_; }

  __device__ void save(int band, const Operand<Tiles>& x) const {
    if (!words_) return;
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      *word(band, i, lane_in_quad()) = {x.at[i][0], x.at[i][1], x.at[i][2], x.at[i][3]};
  }

  // Rounds a band, saves it, and returns it for the next product.
  __device__ Operand<Tiles> record(int band, const Band<Tiles>& x) const {
    const Operand<Tiles> rounded(x);
    save(band, rounded);
    return rounded;
  }

  // Narrow layers lie side by side from `first_band`. This saves the one numbered `layer`.
  __device__ void save(int first_band, int layer, const Narrow<Tiles>& x) const {
    constexpr int PER_BAND = BAND / NARROW;
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      uint4* row = word(first_band + layer / PER_BAND, i, layer % PER_BAND);
      reinterpret_cast<uint32_t*>(row)[lane_in_quad()] = pack_pair(x.at[i][0], x.at[i][1]);
    }
  }

  // A kernel that has started early must read past L1.
  template <bool PastL1 = false>
  __device__ Operand<Tiles> load(int band) const {
    Operand<Tiles> x;
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      const uint4 row =
          PastL1 ? __ldcg(word(band, i, lane_in_quad())) : *word(band, i, lane_in_quad());
      x.at[i][0] = row.x, x.at[i][1] = row.y, x.at[i][2] = row.z, x.at[i][3] = row.w;
    }
    return x;
  }

 private:
  __device__ uint4* word(int band, int i, int in_row) const {
    return words_ + (i / 2 * TAPE_BANDS + band) * TAPE_BAND_WORDS + i % 2 * LANES +
           word_in_band(quad(), in_row);
  }

  uint4* words_;
};
