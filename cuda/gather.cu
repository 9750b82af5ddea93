// Assemble the state of each account, a few to a warp.
#include "gather.cuh"
#include "signature.cuh"

template <bool LanesEnd>
__device__ void gather(float* states, const Account* accounts, const float* aux_dir_prob_per_env,
                       const World& world, int envs) {
  constexpr int ROWS = GATHER_ROWS / WARPS;
  __shared__ StateParts<ROWS> parts[WARPS];
  const int first = blockIdx.x * GATHER_ROWS + warp() * ROWS;
  const int env = own_row<ROWS>(first, envs);
  const float aux_dir_prob = aux_dir_prob_per_env ? aux_dir_prob_per_env[env] : float(NEUTRAL_PROB);
  parts[warp()].read(accounts[env], world);
  parts[warp()].show(aux_dir_prob);
  parts[warp()].write<LanesEnd>(envs - first, states + int64_t{first} * STATE_DIM);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    experience_state_gather(float* __restrict__ states,                  // [envs, STATE_DIM]
                            const Account* accounts,                     // [envs]
                            Nullable<const float> aux_dir_prob_per_env,  // [envs]; null means 0.5
                            const Bar* __restrict__ bars,                // [n]
                            const float* __restrict__ features,          // [n, FEATURE_DIM]
                            const float* __restrict__ scaler,  // [2, FEATURE_DIM]: mean, scale
                            const Rules* __restrict__ rules,   // [instruments]
                            Nullable<const float> forecast,    // [n, FORECAST_DIM]; null means 0
                            int envs) {
  gather<false>(states, accounts, aux_dir_prob_per_env, {bars, features, scaler, rules, forecast},
                envs);
}
EXPORT_KERNEL(experience_state_gather);

// The same for the lanes of a backtest. A lane that has ended gets zeros.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    backtest_state_gather(float* __restrict__ states, const Account* accounts,
                          Nullable<const float> aux_dir_prob_per_env, const Bar* __restrict__ bars,
                          const float* __restrict__ features, const float* __restrict__ scaler,
                          const Rules* __restrict__ rules, Nullable<const float> forecast,
                          int lanes) {
  gather<true>(states, accounts, aux_dir_prob_per_env, {bars, features, scaler, rules, forecast},
               lanes);
}
EXPORT_KERNEL(backtest_state_gather);
