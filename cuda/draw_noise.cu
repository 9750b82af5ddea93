// Factorised Gaussian noise for the NoisyLinear layers: sign(x) sqrt|x| of a standard normal x.
#include "random.cuh"
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    draw_noise(float* __restrict__ noise, const Job* __restrict__ job, int count, int purpose) {
  const int i = thread_in_grid();
  if (i >= count) return;
  const uint4 words =
      draw(*job, purpose, purpose == DRAW_ACTING_NOISE ? job->steps : job->updates, i);
  const float normal = sqrtf(-2 * logf(uniform(words.x))) * cospif(2 * uniform(words.y));
  noise[i] = copysignf(sqrtf(fabsf(normal)), normal);
}
EXPORT_KERNEL(draw_noise);
