// Assemble the 128-slot state of each account. `docs/state.md` describes the slots.
//
// A thread describes an account, and then a warp lays its state out.
#include "signature.cuh"
#include "simulator.cuh"
#include "state_layout.cuh"

// Some of a bar's features, scaled as they are read.
struct ScaledFeatures {
  const float* features;
  const float* scaler;

  __device__ ScaledFeatures from(int slot) const { return {features + slot, scaler + slot}; }
  __device__ float operator[](int i) const {
    const float scaled = (features[i] - scaler[i]) / scaler[FEATURE_DIM + i];
    return fminf(fmaxf(scaled, -FEATURE_LIMIT), FEATURE_LIMIT);
  }
};

struct Description {
  float portfolio[PORTFOLIO_DIM];
  float plan_isv[PLAN_ISV_DIM];
};

// Prices are subtracted in float64. What is left is a ratio, for which float32 will do.
__device__ Description describe_account(const Account& a, const Bar& bar, const Rules& rules) {
  const float size = rules.largest_position, root_horizon = rules.root_horizon;
  const float target_multiple = rules.target_multiple, stop_multiple = rules.stop_multiple;
  const double per_bar_move = 1 / (bar.close * bar.sigma);
  const float side = sign(a.position), trading = fabsf(side);
  const float age = trading * (a.bar - a.entry_bar + 1);
  const auto moves = [&](double points) { return float(points * per_bar_move) / root_horizon; };
  return {
      {
          float(a.position) / size,
          trading,
          tanhf(trading * moves(a.position * bar.close - a.basis) / size),
          age / (age + float(AGE_MIDPOINT)),
          tanhf(trading * moves(a.best) / size),
          tanhf(trading * moves(a.worst) / size),
          tanhf(float(a.drawdown) / (size * root_horizon)),
          tanhf(float(a.last_reward) / (2 * size)),
          float(a.turnover),
          tanhf(moves(a.last_trade) / size),
      },
      {
          side,
          tanhf(side * moves(a.target_price - bar.close) / (2 * target_multiple)),
          tanhf(side * moves(bar.close - a.stop_price) / (2 * stop_multiple)),
          trading * fmaxf(1 - age / rules.time_limit, 0),
          tanhf(side * moves(a.target_price - a.stop_price) /
                (2 * (target_multiple + stop_multiple))),
          tanhf(unit_cost(rules, bar.close) * per_bar_move),
          tanhf(float(a.mean_reward) / (size * sqrtf(ACCOUNT_FORGETTING))),
      },
  };
}

template <bool LanesEnd>
__device__ void gather(float* states, const Account* accounts, const float* aux_dir_prob_per_env,
                       const Bar* bars, const float* features, const float* scaler,
                       const Rules& rules, int envs) {
  __shared__ Description descriptions[GATHER_ROWS];
  const int first = blockIdx.x * GATHER_ROWS, count = min(GATHER_ROWS, envs - first);
  if (threadIdx.x < count) {
    const Account& account = accounts[first + threadIdx.x];
    descriptions[threadIdx.x] = describe_account(account, bars[account.bar], rules);
  }
  __syncthreads();

  for (int i = warp(); i < count; i += WARPS) {
    const int env = first + i;
    float* out = states + int64_t{env} * STATE_DIM;
    if (LanesEnd && accounts[env].bars_left == 0) {
      reinterpret_cast<float4*>(out)[lane()] = {};
      continue;
    }
    const ScaledFeatures all{features + int64_t{accounts[env].bar} * FEATURE_DIM, scaler};
    assemble_state(out, all.from(MARKET_START), all.from(OFI_START), all.from(MTF_START),
                   descriptions[i].portfolio, descriptions[i].plan_isv,
                   aux_dir_prob_per_env ? aux_dir_prob_per_env[env] : float(NEUTRAL_PROB));
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    experience_state_gather(float* __restrict__ states,                  // [envs, STATE_DIM]
                            const Account* __restrict__ accounts,        // [envs]
                            Nullable<const float> aux_dir_prob_per_env,  // [envs]; null means 0.5
                            const Bar* __restrict__ bars,                // [n]
                            const float* __restrict__ features,          // [n, FEATURE_DIM]
                            const float* __restrict__ scaler,  // [2, FEATURE_DIM]: mean, scale
                            const Rules* __restrict__ rules, int envs) {
  gather<false>(states, accounts, aux_dir_prob_per_env, bars, features, scaler, *rules, envs);
}
EXPORT_KERNEL(experience_state_gather);

// The same for the lanes of a backtest. A lane that has ended gets zeros.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    backtest_state_gather(float* __restrict__ states, const Account* __restrict__ accounts,
                          Nullable<const float> aux_dir_prob_per_env, const Bar* __restrict__ bars,
                          const float* __restrict__ features, const float* __restrict__ scaler,
                          const Rules* __restrict__ rules, int lanes) {
  gather<true>(states, accounts, aux_dir_prob_per_env, bars, features, scaler, *rules, lanes);
}
EXPORT_KERNEL(backtest_state_gather);
