// A step is a chain of short kernels, so from sm_90 on each may start while the one before is still
// running (programmatic dependent launch). Under an ordinary launch these calls do nothing.
//
// The chain is gather, forward, bridge copy, step. Its rules:
// - Some thread of every block passes `wait_for_previous`, or the next kernel's wait would not
// reach
//   back through this one.
// - Gather and forward wait before they let the next start. So whatever starts after them finds the
//   previous step complete, and may read its accounts before waiting, with `load_past_l1`.
// - Gather starts early only after a step. So forward finds `pack` complete, and may read weights
//   before waiting.
#pragma once

#include <cstring>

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

// Until a kernel has waited, its processor's L1 may hold lines that another has since overwritten.
template <class Record>
__device__ inline Record load_past_l1(const Record* source) {
  static_assert(alignof(Record) == sizeof(uint4));
  uint4 words[sizeof(Record) / sizeof(uint4)];
#pragma unroll
  for (int i = 0; i < sizeof(Record) / sizeof(uint4); ++i)
    words[i] = __ldcg(reinterpret_cast<const uint4*>(source) + i);
  Record record;
  memcpy(&record, words, sizeof(Record));
  return record;
}
