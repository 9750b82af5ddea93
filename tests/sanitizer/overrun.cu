#include "signature.cuh"

// Trusts `count`, so a caller who overstates it writes past the end of `values`.
extern "C" __global__ void write_ones(int32_t* values, int32_t count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = 1;
}
EXPORT_KERNEL(write_ones);
