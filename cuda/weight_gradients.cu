// Every layer's dW = dY^T X and db, as one grouped product over the tape.
//
// Block (p, s) sums square p, 128 x 128, over split s of the batch; reduce adds the splits up, so
// there is no atomic. The warps stand 2 x 4 and take 64 x 32 each.
#include "async_copy.cuh"
#include "signature.cuh"
#include "tape.cuh"

constexpr int STAGE_TILES = PRODUCT_STAGE_ROWS / TILE_ROWS;
constexpr int WARP_TILES = 4;  // of 16 outputs
constexpr int WORDS_IN_ROW = BAND / LANE_COLUMNS;
constexpr uint32_t TWO_ONES = 0x3f803f80;

static_assert(PRODUCT_BANDS * TAPE_BAND_WORDS == THREADS, "a thread copies a word of each tile");

// Sixteen rows of one operand, laid out as on the tape but for the order of words within a row.
struct Panel {
  uint4 words[PRODUCT_BANDS][TILE_ROWS][WORDS_IN_ROW];

  // The swizzle spreads eight rows of one column over all the banks.
  __device__ uint4* word(int row, int column) {
    return &words[column / WORDS_IN_ROW][row][column % WORDS_IN_ROW ^ row / 2 % WORDS_IN_ROW];
  }

  __device__ void copy(const uint4* row_tile, int first_band, int bands) {
    const int band = threadIdx.x / TAPE_BAND_WORDS, within = threadIdx.x % TAPE_BAND_WORDS;
    const bool wanted = band < bands;
    copy_async(word(within / WORDS_IN_ROW, band * WORDS_IN_ROW + within % WORDS_IN_ROW),
               row_tile + (wanted ? first_band * TAPE_BAND_WORDS + threadIdx.x : 0), wanted);
  }

  // Four 8 x 8 blocks, transposed. Each lane names one row of one of them.
  __device__ uint4 transposed(int row, int column) {
    uint4 x;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
                 : "r"(shared_address(word(row, column)))
                 : "memory");
    return x;
  }
};

struct Stage {
  Panel dy[STAGE_TILES], x[STAGE_TILES];
};

// A warp's 64 x 32 of the square, and the bias's gradient for 16 of those outputs.
struct Sums {
  const int top = warp() / PRODUCT_BANDS * WARP_TILES * TILE_ROWS, band = warp() % PRODUCT_BANDS;
  Band<WARP_TILES> weight;
  Narrow<1> bias;

  __device__ void add(Panel& dy, Panel& x) {
    const int column = band * WORDS_IN_ROW + lane() / 16;
    const uint4 inputs[] = {x.transposed(lane() % 16, column),
                            x.transposed(lane() % 16, column + 2)};
#pragma unroll
    for (int tile = 0; tile < WARP_TILES; ++tile) {
      const uint4 a = dy.transposed(lane() % 8 + lane() / 16 * 8,
                                    top / LANE_COLUMNS + 2 * tile + lane() / 8 % 2);
      float *upper = weight.at[2 * tile], *lower = weight.at[2 * tile + 1];
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        mma(upper + 4 * h, lower + 4 * h, a, inputs[h].x, inputs[h].y);
        mma(upper + 4 * h + 2, lower + 4 * h + 2, a, inputs[h].z, inputs[h].w);
      }
      if (tile == band) mma(bias.at[0], bias.at[1], a, TWO_ONES, TWO_ONES);
    }
  }

  // Here the columns lie as the tensor cores leave them: pairs, eight apart.
  __device__ void write(float* square, const Product& product) const {
#pragma unroll
    for (int i = 0; i < 2 * WARP_TILES; ++i) {
      const int row = top + row_in_block(i);
      if (row >= product.dy_bands * BAND || band >= product.x_bands) continue;
      float2* out = reinterpret_cast<float2*>(square + row * PRODUCT_WIDTH + band * BAND);
#pragma unroll
      for (int u = 0; u < PATCH_UNITS; ++u)
        out[4 * u + lane_in_quad()] = {weight.at[i][2 * u], weight.at[i][2 * u + 1]};
    }
    if (lane_in_quad() != 0) return;
    float* out = square + PRODUCT_WIDTH * PRODUCT_WIDTH + top + band * TILE_ROWS;
    out[row_in_block(0)] = bias.at[0][0];
    out[row_in_block(1)] = bias.at[1][0];
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    weight_gradients(float* __restrict__ partials,          // [splits, split_floats]
                     const bf16* __restrict__ tape,         // see tape.cuh
                     const Product* __restrict__ products,  // [gridDim.x]
                     int tape_rows, int split_floats) {
  extern __shared__ Stage stages[];
  const Product product = products[blockIdx.x];
  const int all_steps = tape_rows / PRODUCT_STAGE_ROWS;
  const int first = all_steps * blockIdx.y / gridDim.y;
  const int steps = all_steps * (blockIdx.y + 1) / gridDim.y - first;

  const auto fetch = [&](int step) {
    Stage& stage = stages[step % PRODUCT_STAGES];
#pragma unroll
    for (int t = 0; t < STAGE_TILES && step < steps; ++t) {
      const int64_t tile = (first + step) * STAGE_TILES + t;
      const uint4* row_tile =
          reinterpret_cast<const uint4*>(tape) + tile * TAPE_BANDS * TAPE_BAND_WORDS;
      stage.dy[t].copy(row_tile, product.dy_band, product.dy_bands);
      stage.x[t].copy(row_tile, product.x_band, product.x_bands);
    }
    close_copy_group();
  };

  Sums sums;
  for (int step = 0; step < PRODUCT_STAGES - 1; ++step) fetch(step);
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<PRODUCT_STAGES - 2>();
    __syncthreads();
    fetch(step + PRODUCT_STAGES - 1);  // into the stage that all warps have just left
    if (sums.top >= product.dy_bands * BAND) continue;
    Stage& stage = stages[step % PRODUCT_STAGES];
#pragma unroll
    for (int t = 0; t < STAGE_TILES; ++t) sums.add(stage.dy[t], stage.x[t]);
  }
  sums.write(partials + blockIdx.y * split_floats + product.partial, product);
}
EXPORT_KERNEL(weight_gradients);
