// One step of a running average.
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    blend(float* __restrict__ average, const float* __restrict__ weights,
          const Job* __restrict__ job, int count) {
  const float rate = job->average_rate;
  if (const int i = thread_in_grid(); i < count) average[i] += rate * (weights[i] - average[i]);
}
EXPORT_KERNEL(blend);
