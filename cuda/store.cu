// Append a rollout to the replay ring. A warp takes one step of one environment.
#include "signature.cuh"
#include "threads.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    store(float* __restrict__ ring_states,    // [capacity, envs, STATE_DIM]
          int8_t* __restrict__ ring_actions,  // [capacity, envs]
          float* __restrict__ ring_rewards,   // [capacity, envs]
          int8_t* __restrict__ ring_labels,   // [NUM_AUX_HEADS, capacity, envs]
          const float* __restrict__ states,   // the same four, with gridDim.y steps
          const int8_t* __restrict__ actions, const float* __restrict__ rewards,
          const int8_t* __restrict__ labels, const Job* __restrict__ job, int64_t capacity,
          int64_t envs) {
  const int env = blockIdx.x * WARPS + warp(), step = blockIdx.y;
  if (env >= envs) return;
  const int64_t from = step * envs + env, to = (job->steps + step) % capacity * envs + env;

  copy_state(ring_states, to, states, from);
  if (lane() == 0) ring_actions[to] = actions[from], ring_rewards[to] = rewards[from];
  if (const int64_t head = lane(); head < NUM_AUX_HEADS)
    ring_labels[head * capacity * envs + to] = labels[head * gridDim.y * envs + from];
}
EXPORT_KERNEL(store);

// A launch of its own, because every block of `store` reads the count.
extern "C" __global__ void __launch_bounds__(1) count_steps(Job* job, int steps) {
  job->steps += steps;
}
EXPORT_KERNEL(count_steps);
