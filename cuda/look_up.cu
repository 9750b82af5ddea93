// Overwrite the next-bar head's answer with one from a table: a held-out forecast, or a control's
// true future. A thread takes an account.
#include "layout.h"
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    look_up(float* __restrict__ softmax,           // [envs, NEXT_BAR_CLASSES]
            const Account* __restrict__ accounts,  // [envs]
            const float* __restrict__ p_up,        // [n]
            int envs) {
  const int env = thread_in_grid();
  if (env >= envs) return;
  const float chance = p_up[accounts[env].bar];
  softmax[env * NEXT_BAR_CLASSES] = 1 - chance;
  softmax[env * NEXT_BAR_CLASSES + 1] = chance;
}
EXPORT_KERNEL(look_up);
