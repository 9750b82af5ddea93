// A matrix product for this network's layers, which are too small to repay a BLAS its copies.
// It is laid out for the registers of AVX-512 and of AVX2, and is right, though slow, on any other.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

// A depth is a multiple of LANES, and a width of PANEL_WIDTH. Every layout's sizes divide those.
constexpr int LANES = 16, PANEL_WIDTH = 32, BLOCK_ROWS = 6, MAX_DEPTH = 1024;

using Size = std::ptrdiff_t;

// y = x m + bias
struct Operands {
  float* y;           // [rows, width]
  const float* x;     // [rows, depth]
  const float* m;     // [depth, width]
  bool by_columns;    // as m is stored
  const float* bias;  // [width]; or null
  Size rows;          // at least BLOCK_ROWS
  Size depth, width;
};

// A block of sums is BLOCK_ROWS by `Vectors` registers, and may fill three quarters of them.
template <int Lanes, int Vectors>
class Multiplier {
 public:
  // Each sum runs in order, so a row's bits depend neither on the other rows nor on the layout.
  [[gnu::always_inline]] static void run(const Operands& operands) {
    const auto [y, x, m, by_columns, bias, rows, depth, width] = operands;
    // Some columns of m, which stay in the cache while all rows of x go by.
    alignas(64) float panel[MAX_DEPTH][COLUMNS];
    for (Size column = 0; column < width; column += COLUMNS) {
      if (by_columns)
        transpose(panel[0], m + column * depth, depth);
      else
        for (Size k = 0; k < depth; ++k)
          for (int v = 0; v < Vectors; ++v) at(panel[k], v) = at(m + k * width + column, v);

      for (Size next = 0; next < rows; next += BLOCK_ROWS) {
        const Size row = std::min(next, rows - BLOCK_ROWS);  // the last block may overlap
        Vector sums[BLOCK_ROWS][Vectors];
        for (int r = 0; r < BLOCK_ROWS; ++r)
          for (int v = 0; v < Vectors; ++v) sums[r][v] = bias ? at(bias + column, v) : Vector{};
        for (Size k = 0; k < depth; ++k)
          for (int r = 0; r < BLOCK_ROWS; ++r)
            for (int v = 0; v < Vectors; ++v)
              sums[r][v] += x[(row + r) * depth + k] * at(panel[k], v);
        for (int r = 0; r < BLOCK_ROWS; ++r)
          for (int v = 0; v < Vectors; ++v) at(y + (row + r) * width + column, v) = sums[r][v];
      }
    }
  }

 private:
  static constexpr int COLUMNS = Lanes * Vectors;
  using Vector [[gnu::vector_size(Lanes * sizeof(float)), gnu::aligned(alignof(float))]] = float;
  using Order [[gnu::vector_size(Lanes * sizeof(int))]] = int;

  [[gnu::always_inline]] static const Vector& at(const float* values, int v = 0) {
    return reinterpret_cast<const Vector*>(values)[v];
  }

  [[gnu::always_inline]] static Vector& at(float* values, int v = 0) {
    return reinterpret_cast<Vector*>(values)[v];
  }

  // Each round zips the upper rows with the lower, as a riffle does cards.
  template <int... Lane>
  [[gnu::always_inline]] static void transpose(Vector (&square)[Lanes],
                                               std::integer_sequence<int, Lane...>) {
    constexpr Order left = {(Lane / 2 + Lane % 2 * Lanes)...};
    for (int done = 1; done < Lanes; done *= 2) {
      Vector zipped[Lanes];
      for (int i = 0; i < Lanes / 2; ++i) {
        zipped[2 * i] = __builtin_shuffle(square[i], square[i + Lanes / 2], left);
        zipped[2 * i + 1] = __builtin_shuffle(square[i], square[i + Lanes / 2], left + Lanes / 2);
      }
      for (int i = 0; i < Lanes; ++i) square[i] = zipped[i];
    }
  }

  [[gnu::always_inline]] static void transpose(float* to,          // [depth, COLUMNS]
                                               const float* from,  // [COLUMNS, depth]
                                               Size depth) {
    for (int column = 0; column < COLUMNS; column += Lanes)
      for (Size k = 0; k < depth; k += Lanes) {
        Vector square[Lanes];
        for (int i = 0; i < Lanes; ++i) square[i] = at(from + (column + i) * depth + k);
        transpose(square, std::make_integer_sequence<int, Lanes>{});
        for (int i = 0; i < Lanes; ++i) at(to + (k + i) * COLUMNS + column) = square[i];
      }
  }
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] static void with_avx512(const Operands& operands) {
  if (operands.width % 64) return Multiplier<16, 2>::run(operands);
  Multiplier<16, 4>::run(operands);
}

[[gnu::target("avx2,fma")]] static void with_avx2(const Operands& operands) {
  Multiplier<8, 2>::run(operands);
}

inline bool has_wide_vectors() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
inline bool has_wide_vectors() { return false; }
#endif

static void product(float* y, const float* x, const float* m, bool by_columns, const float* bias,
                    Size rows, Size depth, Size width) {
  const Operands operands{y, x, m, by_columns, bias, rows, depth, width};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return with_avx512(operands);
  if (has_wide_vectors()) return with_avx2(operands);
#endif
  Multiplier<4, 2>::run(operands);
}
