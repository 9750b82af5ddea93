// A matrix product for this network's layers, which are too small to repay a BLAS its copies.
// It is laid out for the 32 registers of AVX-512, and is right, though slow, on any processor.
#pragma once

#include <algorithm>
#include <cstddef>

#ifdef __x86_64__
#define WITH_WIDE_VECTORS [[gnu::target_clones("avx512f", "default")]]
inline bool has_wide_vectors() { return __builtin_cpu_supports("avx512f"); }
#else
#define WITH_WIDE_VECTORS
inline bool has_wide_vectors() { return false; }
#endif

// A block of sums fills 24 registers, and a row of the panel four more.
constexpr int LANES = 16, BLOCK_ROWS = 6, BLOCK_VECTORS = 4;
constexpr int PANEL_WIDTH = BLOCK_VECTORS * LANES, MAX_DEPTH = 1024;

using Size = std::ptrdiff_t;
using Vector [[gnu::vector_size(LANES * sizeof(float)), gnu::aligned(alignof(float))]] = float;

[[gnu::always_inline]] inline const Vector* vectors(const float* values) {
  return reinterpret_cast<const Vector*>(values);
}

[[gnu::always_inline]] inline Vector* vectors(float* values) {
  return reinterpret_cast<Vector*>(values);
}

// Each round zips the upper rows with the lower, as a riffle does cards. Four make a transpose.
[[gnu::always_inline]] inline void transpose_square(Vector (&square)[LANES]) {
  using Order [[gnu::vector_size(sizeof(Vector))]] = int;
  constexpr Order left = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  for (int round = 0; round < 4; ++round) {
    Vector zipped[LANES];
    for (int i = 0; i < LANES / 2; ++i) {
      zipped[2 * i] = __builtin_shuffle(square[i], square[i + LANES / 2], left);
      zipped[2 * i + 1] = __builtin_shuffle(square[i], square[i + LANES / 2], left + LANES / 2);
    }
    for (int i = 0; i < LANES; ++i) square[i] = zipped[i];
  }
}

// Both sizes are multiples of LANES.
[[gnu::always_inline]] inline void transpose(float* to,          // [columns, rows]
                                             const float* from,  // [rows, columns]
                                             Size rows, Size columns) {
  for (Size row = 0; row < rows; row += LANES)
    for (Size column = 0; column < columns; column += LANES) {
      Vector square[LANES];
      for (int i = 0; i < LANES; ++i) square[i] = *vectors(from + (row + i) * columns + column);
      transpose_square(square);
      for (int i = 0; i < LANES; ++i) *vectors(to + (column + i) * rows + row) = square[i];
    }
}

// y = x m + bias. Each sum runs in order, so a row's bits do not depend on the other rows.
WITH_WIDE_VECTORS static void product(float* y,           // [rows, width]
                                      const float* x,     // [rows, depth]
                                      const float* m,     // [depth, width]
                                      bool by_columns,    // as m is stored
                                      const float* bias,  // [width]; or null
                                      Size rows,          // at least BLOCK_ROWS
                                      Size depth,         // a multiple of LANES, to MAX_DEPTH
                                      Size width) {       // a multiple of PANEL_WIDTH
  // Some columns of m, which stay in the cache while all rows of x go by.
  alignas(64) float panel[MAX_DEPTH][PANEL_WIDTH];
  for (Size column = 0; column < width; column += PANEL_WIDTH) {
    if (by_columns)
      transpose(panel[0], m + column * depth, PANEL_WIDTH, depth);
    else
      for (Size k = 0; k < depth; ++k) std::copy_n(m + k * width + column, PANEL_WIDTH, panel[k]);

    for (Size next = 0; next < rows; next += BLOCK_ROWS) {
      const Size row = std::min(next, rows - BLOCK_ROWS);  // the last block may overlap
      Vector sums[BLOCK_ROWS][BLOCK_VECTORS];
      for (int r = 0; r < BLOCK_ROWS; ++r)
        for (int v = 0; v < BLOCK_VECTORS; ++v)
          sums[r][v] = bias ? vectors(bias + column)[v] : Vector{};
      for (Size k = 0; k < depth; ++k)
        for (int r = 0; r < BLOCK_ROWS; ++r)
          for (int v = 0; v < BLOCK_VECTORS; ++v)
            sums[r][v] += x[(row + r) * depth + k] * vectors(panel[k])[v];
      for (int r = 0; r < BLOCK_ROWS; ++r)
        for (int v = 0; v < BLOCK_VECTORS; ++v)
          vectors(y + (row + r) * width + column)[v] = sums[r][v];
    }
  }
}
