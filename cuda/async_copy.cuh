// Copies from global to shared memory that pass no register and are waited for later.
#pragma once

#include <cstdint>

// Swizzled layouts count from aligned addresses.
extern __shared__ __align__(1024) uint4 dynamic_shared[];

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Sixteen bytes; or, unless `wanted`, sixteen zeros and no read.
__device__ inline void copy_async(void* shared, const void* global, bool wanted = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
               "l"(global), "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ inline void close_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// The whole block copies a multiple of four floats, as one group.
__device__ inline void copy_floats_async(float* shared, const float* global, int floats) {
  for (int i = 4 * threadIdx.x; i < floats; i += 4 * blockDim.x) copy_async(shared + i, global + i);
  close_copy_group();
}

// Other threads see this thread's copies after the barrier that follows.
template <int GroupsLeft>
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(GroupsLeft) : "memory");
}
