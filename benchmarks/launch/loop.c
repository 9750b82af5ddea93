// Launches with no Python between them: the least that the driver allows.
#include <cuda.h>

// `launch` is the driver's cuLaunchKernel, passed in so that building this needs no driver.
CUresult launch_many(__typeof__(cuLaunchKernel)* launch, CUfunction kernel, unsigned threads,
                     CUstream stream, void** arguments, int count) {
  for (int i = 0; i < count; ++i) {
    const CUresult status = launch(kernel, 1, 1, 1, threads, 1, 1, 0, stream, arguments, NULL);
    if (status != CUDA_SUCCESS) return status;
  }
  return CUDA_SUCCESS;
}
