// `weight_gradients` on Hopper. Bulk copies bring the tape as it lies, and wgmma reads both
// operands transposed. Each of two warpgroups takes 64 outputs; a ninth warp feeds the ring.
#include "early_start.cuh"
#include "hopper.cuh"
#include "reduce.cuh"
#include "signature.cuh"

constexpr int BAND_BYTES = TAPE_BAND_WORDS * sizeof(uint4);
constexpr int PANEL_BYTES = PANEL_WORDS * sizeof(uint4);
static_assert(RING_STAGE_BYTES == STAGE_TILES * 2 * PANEL_BYTES, "dY and X for each tile");

__device__ uint64_t describe_panel(uint32_t address) {
  return describe(address, BAND_BYTES, BAND_BYTES / 2, Swizzle::bytes64);
}

// Bands that a product lacks are not copied. What lies there reaches only sums that are not
// written.
__device__ void supply(Ring<PRODUCT_RING_STAGES>& ring, const bf16* tape, const Product& product,
                       const Split& split, CachePolicy policy) {
  const int dy_bytes = product.dy_bands * BAND_BYTES, x_bytes = product.x_bands * BAND_BYTES;
  for (int step = 0; step < split.steps; ++step)
    ring.fill(step, STAGE_TILES * (dy_bytes + x_bytes), [&](uint4* stage, Barrier& full) {
      for (int t = 0; t < STAGE_TILES; ++t) {
        full.copy(stage + 2 * t * PANEL_WORDS, split.find(tape, step, t, product.dy_band), dy_bytes,
                  policy);
        full.copy(stage + (2 * t + 1) * PANEL_WORDS, split.find(tape, step, t, product.x_band),
                  x_bytes, policy);
      }
    });
}

// A warp's sixteen rows of the square, and of the bias's gradient.
struct Sums {
  Band<1> weight[PRODUCT_BANDS];
  Narrow<1> bias;

  __device__ void add(uint64_t dy, uint64_t x, uint64_t ones) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" FIRST_32_SUMS
                 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
                 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
                 "}, %64, %65, 1, 1, 1, 1, 1;"
                 : BAND_SUMS(weight[0]), BAND_SUMS(weight[1]), BAND_SUMS(weight[2]),
                   BAND_SUMS(weight[3])
                 : "l"(dy), "l"(x));
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 1, "
        "0;"
        : UNIT_SUMS(bias, 0)
        : "l"(dy), "l"(ones));
  }
};

// The first parameters are those of weight_gradients. With the card to itself, it has the tape
// leave L2 once read, so that Adam finds its parameters there. On a shared card they would be
// gone anyway.
extern "C" __global__ void __launch_bounds__(THREADS + LANES, 2)
    weight_gradients_hopper(const bf16* tape, REDUCTION_PARAMETERS, bool has_the_card) {
  __shared__ __align__(16) uint32_t ones[LANES];  // 8 x 8, read twice
  if (warp() == 0) ones[lane()] = TWO_ONES;
  auto& ring = Ring<PRODUCT_RING_STAGES>::open(WARPS);
  const auto reduction = REDUCTION;
  const int role = uniform_warp();
  const Product product = products[reduction.index()];
  const Split split = reduction.split();
  if (role < WARPS && reduction.has_product()) reduction.prepare(product);
  wait_for_previous();
  if (!reduction.has_product()) return role < WARPS ? reduction.sum_strip() : void();
  if (role == WARPS) return supply(ring, tape, product, split, CachePolicy(has_the_card));

  const int dy_offset = role / WARPGROUP_WARPS * PANEL_BYTES / 2;
  Sums sums;
  pin(sums.weight), pin(sums.bias);
  for (int step = 0; step < split.steps; ++step) {
    const uint32_t stage = ring.take(step);
    begin_products();
#pragma unroll
    for (int t = 0; t < STAGE_TILES; ++t)
      sums.add(describe_panel(stage + 2 * t * PANEL_BYTES + dy_offset),
               describe_panel(stage + (2 * t + 1) * PANEL_BYTES),
               describe(shared_address(ones), 0, 0, Swizzle::none));
    close_products();
    wait_for_products<1>();
    if (step > 0) ring.release(step - 1);
  }
  wait_for_products<0>();
  pin(sums.weight), pin(sums.bias);

  static_assert(PRODUCT_FLOATS * sizeof(float) <= sizeof(ring.stages));
  reduction.finish(product, [&](float* square) {
#pragma unroll
    for (int band = 0; band < PRODUCT_BANDS; ++band)
      write_band(square, sums.weight[band], role * TILE_ROWS, band, product);
    write_bias(square, sums.bias, role * TILE_ROWS, product);
  });
}
EXPORT_KERNEL(weight_gradients_hopper);
