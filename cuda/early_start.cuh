// A step is a chain of short kernels, so from sm_90 on each may start while the one before is still
// running (programmatic dependent launch). Under an ordinary launch these calls do nothing.
//
// A kernel that starts early must pass `wait_for_previous` in some thread of every block, or the
// next one's wait would not reach back through it.
#pragma once

__device__ inline void let_next_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Takes the pointers to what earlier kernels may still be writing, and hides where they came from:
// the compiler is free to hoist a load of memory that it believes to be constant.
template <class... T>
__device__ inline void wait_for_previous(const T*&... results) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  const auto hide = [](auto& pointer) { asm volatile("" : "+l"(pointer)); };
  (hide(results), ...);
#endif
}
