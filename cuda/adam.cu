// Adam, with a clipped norm for each group, and the Polyak target. While the new weights of both
// networks are still on the chip, it draws their next noise and packs them.
//
// A team is a block's row of THREADS threads. It takes a patch, or a strip a warp, and then the
// next that is its turn.
#include "early_start.cuh"
#include "pack.cuh"
#include "random.cuh"
#include "signature.cuh"

enum Side { ONLINE, TARGET, SIDES };

__device__ int team() { return threadIdx.y; }

// A barrier whose number is not a constant would reserve all sixteen.
template <int Team = 0>
__device__ void sync_team() {
  if (team() == Team)
    sync_warps<Team>();
  else if constexpr (Team + 1 < MAX_TEAMS)
    sync_team<Team + 1>();
}

// 1 - beta^t, without the cancellation.
__device__ float bias_correction(double beta, float t) { return -expm1f(t * log1pf(beta - 1)); }

// All that is kept of one weight. One that does not exist is zero, and a step leaves it so.
struct Parameter {
  float gradient, first_moment, second_moment, value[SIDES];
};

struct Parameters {
  const float* gradient;
  float *first_moment, *second_moment, *weights, *target;

  // Nothing reads the gradient again, so it may leave the cache first.
  __device__ Parameter load(int i) const {
    return {__ldcs(gradient + i), first_moment[i], second_moment[i], {weights[i], target[i]}};
  }

  __device__ void store(int i, const Parameter& p) const {
    first_moment[i] = p.first_moment, second_moment[i] = p.second_moment;
    weights[i] = p.value[ONLINE], target[i] = p.value[TARGET];
  }
};

// It lives in shared memory.
class Adam {
 public:
  // For a whole team to call. Each warp sums the norms again, in one order: that saves a launch.
  __device__ void prepare(const Job& job, const AdamEntry* table, const float* squares) {
    static_assert(NUM_WEIGHT_TENSORS <= THREADS);
    const int tensor = min(threadIdx.x, NUM_WEIGHT_TENSORS - 1);
    const AdamEntry entry = table[tensor];
    const float clip = job.grad_clip;
    float squared_norm = 0;
#pragma unroll
    for (int group = 0; group < NUM_GROUPS; ++group) {
      float sum = 0;
#pragma unroll
      for (int k = 0; k < NORM_PARTS; k += LANES) sum += squares[group * NORM_PARTS + k + lane()];
      if (sum = lane_sum<1, LANES>(sum); group == entry.group) squared_norm = sum;
    }
    if (threadIdx.x == tensor)
      scales_[tensor] = entry.scale * clip / fmaxf(sqrtf(squared_norm), clip);
    if (threadIdx.x == THREADS - 1) {
      rate_ = float(job.learning_rate) / bias_correction(ADAM_BETA1, job.updates);
      second_scale_ = 1 / bias_correction(ADAM_BETA2, job.updates);
      tau_ = job.tau;
    }
    sync_team();
  }

  __device__ void step(Parameter& p, int tensor) const {
    const float g = p.gradient * scales_[tensor];
    p.first_moment += float(1 - ADAM_BETA1) * (g - p.first_moment);
    p.second_moment += float(1 - ADAM_BETA2) * (g * g - p.second_moment);
    p.value[ONLINE] -= __fdividef(rate_ * p.first_moment,
                                  sqrtf(p.second_moment * second_scale_) + float(ADAM_EPS));
    p.value[TARGET] += tau_ * (p.value[ONLINE] - p.value[TARGET]);
  }

 private:
  float scales_[NUM_WEIGHT_TENSORS];  // of the gradients, with the clip
  float rate_, second_scale_, tau_;
};

// Both networks, as the next update will find them.
struct Networks {
  PackedMatrices matrices[SIDES];
  float *vectors[SIDES], *noise[SIDES];
  int purposes[SIDES];  // of the draws
  const Job* job;

  // Patches that share a factor each draw it, and write the same.
  __device__ float draw(int side, int index) const {
    const int purpose = side == ONLINE ? purposes[ONLINE] : purposes[TARGET];
    return (side == ONLINE ? noise[ONLINE] : noise[TARGET])[index] =
               draw_factor(*job, purpose, job->updates, index);
  }
};

// A team's shared memory.
struct Bench {
  Adam adam;
  Square squares[SIDES];
  float factors[SIDES][2][BAND];  // of a patch's rows, and of its columns
};

// Steps this thread's elements of the patch at `first`, and shows each to `use`.
template <class Use>
__device__ void step_elements(const Patch& patch, int first, int tensor, const Adam& adam,
                              const Parameters& parameters, Use use) {
  Parameter own[PATCH_SHARE] = {};
#pragma unroll
  for (int k = 0; k < PATCH_SHARE; ++k)
    if (const Element e(patch, k); e.exists) own[k] = parameters.load(first + e.index);
#pragma unroll
  for (int k = 0; k < PATCH_SHARE; ++k) {
    const Element e(patch, k);
    adam.step(own[k], tensor);
    if (e.exists) parameters.store(first + e.index, own[k]);
#pragma unroll
    for (int side = 0; side < SIDES; ++side) use(e, side, own[k].value[side]);
  }
}

__device__ void step_patch(const Patch& patch, Bench& bench, const Parameters& parameters,
                           const Networks& networks) {
  step_elements(
      patch, patch.mu, patch.tensor, bench.adam, parameters,
      [&](const Element& e, int side, float mu) { bench.squares[side][e.place][lane()] = mu; });
  if (patch.sigma != ABSENT) {
    const int side = warp() / 2, of_columns = warp() % 2;
    if (side < SIDES && lane() < (of_columns ? patch.columns : patch.rows))
      bench.factors[side][of_columns][lane()] =
          networks.draw(side, (of_columns ? patch.noise_of_columns : patch.noise_of_rows) + lane());
    sync_team();
    step_elements(patch, patch.sigma, patch.tensor + 1, bench.adam, parameters,
                  [&](const Element& e, int side, float sigma) {
                    const auto& [rows, columns] = bench.factors[side];
                    float& x = bench.squares[side][e.place][lane()];
                    if (e.exists) x = fmaf(sigma, rows[e.row] * columns[lane()], x);
                  });
  }
  sync_team();
#pragma unroll
  for (int side = 0; side < SIDES; ++side)
    networks.matrices[side].write(bench.squares[side], patch);
  sync_team();
}

__device__ void step_strip(const Strip& strip, const Adam& adam, const Parameters& parameters,
                           const Networks& networks) {
  if (lane() >= strip.length) return;
  const auto stepped = [&](int first, int tensor) {
    Parameter p = parameters.load(first + lane());
    adam.step(p, tensor);
    parameters.store(first + lane(), p);
    return p;
  };
  const bool is_noisy = strip.sigma != ABSENT;
  const Parameter mu = stepped(strip.mu, strip.tensor),
                  sigma = is_noisy ? stepped(strip.sigma, strip.tensor + 1) : Parameter{};
#pragma unroll
  for (int side = 0; side < SIDES; ++side) {
    float x = mu.value[side];
    if (is_noisy) x = fmaf(sigma.value[side], networks.draw(side, strip.noise + lane()), x);
    networks.vectors[side][strip.packed + lane()] = x;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS* MAX_TEAMS, 1)
    adam_and_pack(const float* gradient,  // this and the next four are flat, by the parameter table
                  float* first_moment, float* second_moment, float* weights, float* target,
                  bf16* online_matrices, float* online_vectors, float* online_noise,
                  int online_purpose,  // as for `pack` and `draw_noise`
                  bf16* target_matrices, float* target_vectors, float* target_noise,
                  int target_purpose, bool hopper, const Patch* patches, int patch_count,
                  const Strip* strips, int strip_count,
                  const AdamEntry* table,  // [NUM_WEIGHT_TENSORS]
                  const float* squares,    // [NUM_GROUPS, NORM_PARTS], from `reduce`
                  const Job* job) {
  __shared__ Bench benches[MAX_TEAMS];
  wait_for_previous();
  Bench& bench = benches[team()];
  bench.adam.prepare(*job, table, squares);
  const Parameters parameters{gradient, first_moment, second_moment, weights, target};
  const Networks networks{{{online_matrices, true, hopper}, {target_matrices, false, hopper}},
                          {online_vectors, target_vectors},
                          {online_noise, target_noise},
                          {online_purpose, target_purpose},
                          job};

  const int strip_items = (strip_count + WARPS - 1) / WARPS;
#pragma unroll 1
  for (int item = team() * gridDim.x + blockIdx.x; item < strip_items + patch_count;
       item += blockDim.y * gridDim.x)
    if (item >= strip_items)
      step_patch(Patch(patches[item - strip_items]), bench, parameters, networks);
    else if (const int strip = item * WARPS + warp(); strip < strip_count)
      step_strip(Strip(strips[strip]), bench.adam, parameters, networks);
}
EXPORT_KERNEL(adam_and_pack);
