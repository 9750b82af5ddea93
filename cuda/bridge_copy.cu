// Carry the next-bar head's p_up over to the next state. A thread takes an environment.
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    aux_softmax_to_per_env_kernel(float* __restrict__ prev_aux_dir_prob,  // [envs]
                                  const float* softmax,                   // [envs, classes]
                                  int envs, int classes) {
  if (const int env = thread_in_grid(); env < envs)
    prev_aux_dir_prob[env] = softmax[env * classes + 1];
}
EXPORT_KERNEL(aux_softmax_to_per_env_kernel);
