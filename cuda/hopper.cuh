// Hopper's own instructions: bulk copies into a ring of shared memory, and wgmma products that read
// it. Sources that include this are built for sm_90a alone, and each has a portable twin.
#pragma once

#include "async_copy.cuh"
#include "fragments.cuh"

constexpr int WARPGROUP_WARPS = 4;  // together they multiply 64 rows

// What L2 is to do with the lines that a copy has read.
struct CachePolicy {
  uint64_t code;

  __device__ explicit CachePolicy(bool evict_first = false) {
    if (evict_first)
      asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(code));
    else
      asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(code));
  }
};

// Counts arrivals, and bytes of bulk copies, round after round.
class Barrier {
 public:
  __device__ void expect(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory");
  }
  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }
  __device__ void wait(int round) {
    asm volatile(
        "{ .reg .pred done;"
        "  again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
        "  @!done bra again; }" ::"r"(address()),
        "r"(round & 1)
        : "memory");
  }

  // Starts a copy whose bytes count towards this round.
  __device__ void copy(void* shared, const void* global, int bytes,
                       CachePolicy policy = CachePolicy()) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared)),
        "l"(global), "r"(bytes), "r"(address()), "l"(policy.code)
        : "memory");
  }

 private:
  __device__ uint32_t address() { return shared_address(&state_); }
  uint64_t state_;
};

// One warp fills the stages in turn, and several read every one.
template <int Stages>
struct Ring {
  uint4 stages[Stages][RING_STAGE_BYTES / sizeof(uint4)];
  Barrier full[Stages], empty[Stages];

  // For the whole block to call.
  __device__ static Ring& open(int readers) {
    static_assert(sizeof(Ring) == Stages * RING_SLOT_BYTES);
    Ring& ring = *reinterpret_cast<Ring*>(dynamic_shared);
    if (threadIdx.x < Stages) {
      ring.full[threadIdx.x].expect(1);
      ring.empty[threadIdx.x].expect(readers);
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    return ring;
  }

  // Waits until the stage of `step` is free. Then one lane calls `copy(stage, barrier)`, which must
  // bring `bytes`.
  template <class Copy>
  __device__ void fill(uint32_t step, int bytes, Copy copy) {
    const uint32_t stage = step % Stages, round = step / Stages;
    if (round > 0) empty[stage].wait(round - 1);
    if (lane() == 0) {
      full[stage].arrive_and_expect(bytes);
      copy(stages[stage], full[stage]);
    }
    __syncwarp();
  }

  // Waits for the stage of `step`, and returns its address.
  __device__ uint32_t take(uint32_t step) {
    full[step % Stages].wait(step / Stages);
    return shared_address(stages[step % Stages]);
  }

  __device__ void release(uint32_t step) {
    if (lane() == 0) empty[step % Stages].arrive();
  }
};

enum class Swizzle : uint64_t { none = 0, bytes64 = 2 };

// Tells wgmma where a matrix lies in shared memory. The PTX manual defines the two offsets.
__device__ inline uint64_t describe(uint32_t address, uint64_t leading_bytes, uint64_t stride_bytes,
                                    Swizzle swizzle) {
  return address >> 4 | leading_bytes >> 4 << 16 | stride_bytes >> 4 << 32 |
         uint64_t(swizzle) << 62;
}

// Products run in the background, in groups. Their registers are theirs from `begin_products`
// until `wait_for_products` has passed their group.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void close_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int GroupsLeft>
__device__ inline void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(GroupsLeft) : "memory");
}

// Keeps the compiler from moving any use of these sums across the place of the call.
template <int Columns>
__device__ inline void pin(Fragment<1, Columns>& sums) {
  sums.each([](float& x, int, int) { asm volatile("" : "+f"(x)::"memory"); });
}
template <int Bands>
__device__ inline void pin(Band<1> (&sums)[Bands]) {
#pragma unroll
  for (int b = 0; b < Bands; ++b) pin(sums[b]);
}

// A Band<1> as an instruction's operands, in the order in which the tensor cores count sums.
#define UNIT_SUMS(band, u)                                                       \
  "+f"(band.at[0][2 * u]), "+f"(band.at[0][2 * u + 1]), "+f"(band.at[1][2 * u]), \
      "+f"(band.at[1][2 * u + 1])
#define BAND_SUMS(band) \
  UNIT_SUMS(band, 0), UNIT_SUMS(band, 1), UNIT_SUMS(band, 2), UNIT_SUMS(band, 3)
#define FIRST_16_SUMS "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define FIRST_32_SUMS \
  FIRST_16_SUMS ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
