// How the fused kernels hold activations and multiply them by weights.
//
// A block takes 16 x Tiles rows through every layer. Of a layer's 256 outputs, warp w computes
// *band* w: columns 32w to 32w + 31. Lane 4g + t holds, in each tile, rows g and g + 8, and the
// eight adjacent columns from 8t of its band.
//
// The tensor cores scatter columns differently, but a product does not care in what order it sums,
// nor which output is called which. `pack` permutes the weights to make up the difference. So a
// layer's sums, rounded where they lie, are the next layer's operand: nothing is ever transposed,
// and every access to shared and global memory is 16 bytes a lane, side by side.
#pragma once

#include "mma.cuh"
#include "threads.cuh"

constexpr int LANE_COLUMNS = 8;
constexpr int PATCH_UNITS = 4;  // a patch is this many 16-byte loads of a warp: eight outputs each
constexpr int PATCH_WORDS = PATCH_UNITS * LANES;

__device__ inline int quad() { return lane() / 4; }          // g
__device__ inline int lane_in_quad() { return lane() % 4; }  // t
__device__ inline int first_column(int band = warp()) {
  return band * BAND + lane_in_quad() * LANE_COLUMNS;
}

// A lane has 2 x Tiles rows, eight apart. These give the ith among the block's, and among all.
__device__ inline int row_in_block(int i) { return 8 * i + quad(); }
template <int Tiles>
__device__ inline int first_row() {
  return blockIdx.x * Tiles * TILE_ROWS;
}
template <int Tiles>
__device__ inline int row_in_grid(int i) {
  return first_row<Tiles>() + row_in_block(i);
}

// A lane's share of some columns, in float32.
template <int Tiles, int Columns>
struct Fragment {
  static constexpr int ROWS = 2 * Tiles;
  float at[ROWS][Columns] = {};

  template <class Visit>
  __device__ void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < ROWS; ++i)
#pragma unroll
      for (int c = 0; c < Columns; ++c) visit(at[i][c], i, c);
  }
};

template <int Tiles>
using Band = Fragment<Tiles, LANE_COLUMNS>;

// The eight outputs of a last layer. A quad holds a row: lane t has outputs 2t and 2t + 1.
template <int Tiles>
using Narrow = Fragment<Tiles, 2>;

__device__ inline int narrow_output(int c) { return 2 * lane_in_quad() + c; }
__device__ inline float quad_sum(float x) { return lane_sum<1, 4>(x); }

// A lane's eight columns of a vector, or of one row of a float32 matrix.
struct Columns {
  float at[LANE_COLUMNS] = {};

  Columns() = default;
  __device__ explicit Columns(const float* first) {
    const float4* words = reinterpret_cast<const float4*>(first);
    const float4 a = words[0], b = words[1];
    at[0] = a.x, at[1] = a.y, at[2] = a.z, at[3] = a.w;
    at[4] = b.x, at[5] = b.y, at[6] = b.z, at[7] = b.w;
  }
};

// A band in bf16: a word holds two adjacent columns.
template <int Tiles>
struct Operand {
  uint32_t at[2 * Tiles][LANE_COLUMNS / 2];

  Operand() = default;
  __device__ explicit Operand(const Band<Tiles>& band) {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
#pragma unroll
      for (int p = 0; p < LANE_COLUMNS / 2; ++p)
        at[i][p] = pack_pair(band.at[i][2 * p], band.at[i][2 * p + 1]);
  }

  __device__ float value(int i, int c) const {
    const float2 pair = unpack_pair(at[i][c / 2]);
    return c % 2 ? pair.y : pair.x;
  }

  // What one mma takes: half of the band's columns in one tile.
  __device__ uint4 half(int tile, int h) const {
    const uint32_t *upper = at[2 * tile] + 2 * h, *lower = at[2 * tile + 1] + 2 * h;
    return {upper[0], lower[0], upper[1], lower[1]};
  }
};

// A whole activation in shared memory, each band as its warp held it. There is no bank conflict.
template <int Tiles>
struct Activation {
  uint4 halves[WARPS][Tiles][2][LANES];

  __device__ void put(const Operand<Tiles>& band) {
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile)
#pragma unroll
      for (int h = 0; h < 2; ++h) halves[warp()][tile][h][lane()] = band.half(tile, h);
  }

  // For every warp to call. On return all may read every band.
  __device__ void publish(const Operand<Tiles>& band) {
    put(band);
    sync_warps();
  }

  struct Reader {
    const uint4 (&band)[Tiles][2][LANES];
    __device__ uint4 half(int tile, int h) const { return band[tile][h][lane()]; }
  };
  __device__ Reader operator[](int band) const { return {halves[band]}; }
};

// Weights go from L2 straight to registers: no other warp of the block wants the same ones.
__device__ inline uint4 load_weights(const uint4* word) {
  uint4 x;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
               : "l"(word));
  return x;
}

// This lane's first word of a packed patch.
__device__ inline const uint4* find_patch(const bf16* matrices, int slab, int patch = warp()) {
  return reinterpret_cast<const uint4*>(matrices) + (slab * WARPS + patch) * PATCH_WORDS + lane();
}

// The weights from one band of inputs to one band of outputs.
struct Weights {
  uint4 units[PATCH_UNITS];

  __device__ void load(const uint4* patch) {
#pragma unroll
    for (int u = 0; u < PATCH_UNITS; ++u) units[u] = load_weights(patch + u * LANES);
  }
};

// sums += x W^T, for one band of inputs, in registers or in shared memory, and Units x 8 outputs.
template <int Units, int Tiles, class Input>
__device__ inline void multiply(Fragment<Tiles, 2 * Units>& sums, const Input& x, const uint4* w) {
#pragma unroll
  for (int h = 0; h < 2; ++h)
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const uint4 a = x.half(tile, h);
#pragma unroll
      for (int u = 0; u < Units; ++u)
        mma(sums.at[2 * tile] + 2 * u, sums.at[2 * tile + 1] + 2 * u, a, h ? w[u].z : w[u].x,
            h ? w[u].w : w[u].y);
    }
}

// The gradient of a narrow layer's outputs, back to one band of its inputs.
template <int Tiles>
__device__ inline Band<Tiles> multiply_back(const Narrow<Tiles>& dy, uint4 transposed) {
  const uint32_t w[PATCH_UNITS] = {transposed.x, transposed.y, transposed.z, transposed.w};
  Band<Tiles> dx;
#pragma unroll
  for (int tile = 0; tile < Tiles; ++tile) {
    const float *upper = dy.at[2 * tile], *lower = dy.at[2 * tile + 1];
    const uint2 a{pack_pair(upper[0], upper[1]), pack_pair(lower[0], lower[1])};
#pragma unroll
    for (int u = 0; u < PATCH_UNITS; ++u)
      mma(dx.at[2 * tile] + 2 * u, dx.at[2 * tile + 1] + 2 * u, a, w[u]);
  }
  return dx;
}

// Packed weights lie in the order of their use, so a warp reads straight through them, Depth slabs
// ahead of its products. The loads of the next layer are in flight across each barrier.
template <int Depth>
class WeightStream {
 public:
  __device__ WeightStream(const bf16* matrices, int slab) : next_(find_patch(matrices, slab)) {
#pragma unroll
    for (int d = 0; d < Depth; ++d) fetch(ahead_[d]);
  }

  // sums += x W^T for the next layer, which has Bands bands of inputs. The last layer should say
  // so, or whatever this warp loads next would queue behind weights that nobody wants.
  template <int Bands = WARPS, int Tiles>
  __device__ void apply(Band<Tiles>& sums, const Activation<Tiles>& x, bool is_last = false) {
    static_assert(Bands % Depth == 0, "registers take only constant indices");
#pragma unroll
    for (int band = 0; band < Bands; ++band) {
      multiply<PATCH_UNITS>(sums, x[band], ahead_[band % Depth].units);
      if (!is_last || band + Depth < Bands) fetch(ahead_[band % Depth]);
    }
  }

 private:
  __device__ void fetch(Weights& weights) {
    weights.load(next_);
    next_ += WARPS * PATCH_WORDS;
  }

  Weights ahead_[Depth];
  const uint4* next_;
};
