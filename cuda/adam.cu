// Adam over one table, with a clipped norm for each group and the Polyak target in the same pass.
//
// A block takes one entry. Tensors start on 16 bytes and the gaps hold zeros, which Adam leaves as
// they are, so a thread may always take four floats.
#include "signature.cuh"
#include "threads.cuh"

constexpr int WORDS = ADAM_CHUNK / (4 * THREADS);  // of a thread

struct alignas(16) Four {
  float at[4];
};

// Calls `visit` with the index, counted in fours, of each of this thread's words.
template <class Visit>
__device__ void for_words(const AdamEntry& entry, Visit visit) {
#pragma unroll
  for (int k = 0; k < WORDS; ++k)
    if (const int word = k * THREADS + threadIdx.x; 4 * word < entry.length)
      visit(entry.offset / 4 + word);
}

__device__ Four* fours(float* floats) { return reinterpret_cast<Four*>(floats); }
__device__ const Four* fours(const float* floats) { return reinterpret_cast<const Four*>(floats); }

// Counts the update, and leaves each entry's share of its group's squared norm.
extern "C" __global__ void __launch_bounds__(THREADS) adam_prepare(
    float* __restrict__ squares,  // [NUM_GROUPS, entries]; stays zero outside an entry's group
    Job* __restrict__ job, const float* __restrict__ gradient,
    const AdamEntry* __restrict__ table) {
  const AdamEntry entry = table[blockIdx.x];
  float sum = 0;
  for_words(entry, [&](int word) {
    const Four g = fours(gradient)[word];
    for (const float x : g.at) sum += x * x;
  });
  sum = block_sum(sum);
  if (threadIdx.x == 0)
    squares[entry.group * gridDim.x + blockIdx.x] = entry.scale * entry.scale * sum;
  if (thread_in_grid() == 0) ++job->updates;
}
EXPORT_KERNEL(adam_prepare);

// Every block sums the shares again, in the same order: that is cheaper than one more launch.
__device__ float group_norm(const float* squares, int group) {
  float sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < gridDim.x; i += THREADS) sum += squares[group * gridDim.x + i];
  return sqrtf(block_sum(sum));
}

// 1 - beta^t, without the cancellation.
__device__ float bias_correction(double beta, float t) { return -expm1f(t * log1pf(beta - 1)); }

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    adam(float* __restrict__ weights,  // this and the next four are flat, by the parameter table
         float* __restrict__ target, float* __restrict__ first_moment,
         float* __restrict__ second_moment, const float* __restrict__ gradient,
         const AdamEntry* __restrict__ table, const float* __restrict__ squares,
         const Job* __restrict__ job) {
  const float learning_rate = job->learning_rate, clip = job->grad_clip, tau = job->tau;
  const AdamEntry entry = table[blockIdx.x];
  const float rate = learning_rate / bias_correction(ADAM_BETA1, job->updates);
  const float second_scale = 1 / bias_correction(ADAM_BETA2, job->updates);
  const float scale = entry.scale * clip / fmaxf(group_norm(squares, entry.group), clip);

  for_words(entry, [&](int word) {
    Four g = fours(gradient)[word], m = fours(first_moment)[word], v = fours(second_moment)[word];
    Four w = fours(weights)[word], slow = fours(target)[word];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      g.at[i] *= scale;
      m.at[i] += float(1 - ADAM_BETA1) * (g.at[i] - m.at[i]);
      v.at[i] += float(1 - ADAM_BETA2) * (g.at[i] * g.at[i] - v.at[i]);
      w.at[i] -= __fdividef(rate * m.at[i], sqrtf(v.at[i] * second_scale) + float(ADAM_EPS));
      slow.at[i] += tau * (w.at[i] - slow.at[i]);
    }
    fours(first_moment)[word] = m, fours(second_moment)[word] = v;
    fours(weights)[word] = w, fours(target)[word] = slow;
  });
}
EXPORT_KERNEL(adam);
