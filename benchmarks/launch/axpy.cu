// The kernel whose launch is timed. It is so short that the card always waits for the host.
#include "signature.cuh"

// out = gain * x + y, each of [count].
extern "C" __global__ void axpy(float* out, const float* x, const float* y, float gain,
                                int32_t count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = gain * x[i] + y[i];
}
EXPORT_KERNEL(axpy);
