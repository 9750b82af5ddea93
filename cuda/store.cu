// Append a rollout to the replay ring.
#include "signature.cuh"
#include "threads.cuh"

// A warp takes one state. The `collect` kernels do this themselves.
extern "C" __global__ void __launch_bounds__(THREADS)
    store_states(float* __restrict__ ring_states,   // [capacity, envs, STATE_DIM]
                 const float* __restrict__ states,  // [gridDim.y, envs, STATE_DIM]
                 const Job* __restrict__ job, int64_t capacity, int64_t envs) {
  const int env = blockIdx.x * WARPS + warp(), step = blockIdx.y;
  if (env < envs)
    copy_state(ring_states, (job->steps + step) % capacity * envs + env, states, step * envs + env);
}
EXPORT_KERNEL(store_states);

// A thread takes all else of one step of one environment.
extern "C" __global__ void __launch_bounds__(THREADS)
    store(int8_t* __restrict__ ring_actions,   // [capacity, envs]
          float* __restrict__ ring_rewards,    // [capacity, envs]
          int8_t* __restrict__ ring_labels,    // [NUM_AUX_HEADS, capacity, envs]
          const int8_t* __restrict__ actions,  // the same three, with gridDim.y steps
          const float* __restrict__ rewards, const int8_t* __restrict__ labels,
          const Job* __restrict__ job, int64_t capacity, int64_t envs) {
  const int env = thread_in_grid(), step = blockIdx.y;
  if (env >= envs) return;
  const int64_t from = step * envs + env, to = (job->steps + step) % capacity * envs + env;
  ring_actions[to] = actions[from], ring_rewards[to] = rewards[from];
  for (int64_t head = 0; head < NUM_AUX_HEADS; ++head)
    ring_labels[head * capacity * envs + to] = labels[head * gridDim.y * envs + from];
}
EXPORT_KERNEL(store);

// A launch of its own, because every block of `store` reads the count.
extern "C" __global__ void __launch_bounds__(1) count_steps(Job* job, int steps) {
  job->steps += steps;
}
EXPORT_KERNEL(count_steps);
