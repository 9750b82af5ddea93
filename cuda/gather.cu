// Assemble the 128-slot state of each account. `docs/reference/state.md` describes the slots.
//
// One warp describes the block's accounts, a lane each, while the others scale their bars'
// features. Then a warp lays out each state.
#include "early_start.cuh"
#include "signature.cuh"
#include "simulator.cuh"
#include "state_layout.cuh"

struct Description {
  float portfolio[PORTFOLIO_DIM];
  float plan_isv[PLAN_ISV_DIM];
};

// Prices are subtracted in float64. What is left is a ratio, for which float32 will do.
__device__ Description describe_account(const Account& a, const Bar& bar, const Rules& rules) {
  const float target_multiple = rules.target_multiple, stop_multiple = rules.stop_multiple;
  const float per_unit = 1 / float(rules.largest_position);
  const float per_root_horizon = 1 / float(rules.root_horizon);
  const double per_bar_move = 1 / (size_of(bar.close, bar) * bar.sigma);
  const float side = sign(a.position), trading = fabsf(side);
  const float age = trading * (a.bar - a.entry_bar + 1);
  const auto moves = [&](double points) { return float(points * per_bar_move) * per_root_horizon; };
  return {
      {
          float(a.position) * per_unit,                                         // 104
          trading,                                                              // 105
          tanhf(trading * moves(a.position * bar.close - a.basis) * per_unit),  // 106
          __fdividef(age, age + float(AGE_MIDPOINT)),                           // 107
          tanhf(trading * moves(a.best) * per_unit),                            // 108
          tanhf(trading * moves(a.worst) * per_unit),                           // 109
          tanhf(float(a.drawdown) * per_unit * per_root_horizon),               // 110
          tanhf(float(a.last_reward) * per_unit / 2),                           // 111
          float(a.turnover),                                                    // 112
          tanhf(moves(a.last_trade) * per_unit),                                // 113
      },
      {
          side,                                                                              // 114
          tanhf(__fdividef(side * moves(a.target_price - bar.close), 2 * target_multiple)),  // 115
          tanhf(__fdividef(side * moves(bar.close - a.stop_price), 2 * stop_multiple)),      // 116
          trading * fmaxf(1 - __fdividef(age, rules.time_limit), 0),                         // 117
          tanhf(__fdividef(side * moves(a.target_price - a.stop_price),
                           2 * (target_multiple + stop_multiple))),             // 118
          tanhf(unit_cost(rules, bar.close) * per_bar_move),                    // 119
          tanhf(float(a.mean_reward) * per_unit * rsqrtf(ACCOUNT_FORGETTING)),  // 120
      },
  };
}

// Four adjacent features of a bar. One that is not known counts as average.
__device__ float4 scale_features(const float* features, const float* scaler, int64_t bar,
                                 int first) {
  const auto four = [&](const float* row) { return *reinterpret_cast<const float4*>(row + first); };
  const float4 x = four(features + bar * FEATURE_DIM), mean = four(scaler),
               scale = four(scaler + FEATURE_DIM);
  const auto scaled = [](float x, float mean, float scale) {
    const float score = __fdividef(x - mean, scale);
    return isnan(x) ? 0.f : fminf(fmaxf(score, -FEATURE_LIMIT), FEATURE_LIMIT);
  };
  return {scaled(x.x, mean.x, scale.x), scaled(x.y, mean.y, scale.y), scaled(x.z, mean.z, scale.z),
          scaled(x.w, mean.w, scale.w)};
}

template <bool LanesEnd>
__device__ void gather(float* states, const Account* accounts, const float* aux_dir_prob_per_env,
                       const Bar* bars, const float* features, const float* scaler,
                       const Rules* rules, const float* forecast, int envs) {
  static_assert(GATHER_ROWS == LANES);
  constexpr int WORDS = FEATURE_DIM / 4, SCALERS = THREADS - LANES;
  __shared__ float4 scaled[GATHER_ROWS * WORDS];
  __shared__ Description descriptions[GATHER_ROWS];
  __shared__ float aux_dir_prob[GATHER_ROWS], forecasts[GATHER_ROWS][FORECAST_DIM];
  const int first = blockIdx.x * GATHER_ROWS, count = min(GATHER_ROWS, envs - first);
  wait_for_previous(accounts, aux_dir_prob_per_env);
  let_next_start();
  accounts += first;

  if (warp() > 0) {
    // Spare threads repeat the last row, so that no branch keeps the loads from going out together.
#pragma unroll
    for (int start = 0; start < GATHER_ROWS * WORDS; start += SCALERS) {
      const int word = start + threadIdx.x - LANES,
                bar = accounts[min(word / WORDS, count - 1)].bar;
      const float4 four = scale_features(features, scaler, bar, word % WORDS * 4);
      if (word < GATHER_ROWS * WORDS) scaled[word] = four;
    }
  } else if (const int i = lane(); i < count) {
    aux_dir_prob[i] = aux_dir_prob_per_env ? aux_dir_prob_per_env[first + i] : float(NEUTRAL_PROB);
    const Account& account = accounts[i];
    for (int k = 0; k < FORECAST_DIM; ++k)
      forecasts[i][k] = forecast ? forecast[int64_t{account.bar} * FORECAST_DIM + k] : 0;
    descriptions[i] = describe_account(account, bars[account.bar], rules[account.instrument]);
  }
  __syncthreads();

  for (int i = warp(); i < count; i += WARPS) {
    float* out = states + int64_t{first + i} * STATE_DIM;
    const float* row = reinterpret_cast<const float*>(scaled + i * WORDS);
    if (LanesEnd && accounts[i].bars_left == 0)
      reinterpret_cast<float4*>(out)[lane()] = {};
    else
      assemble_state(out, row + MARKET_START, row + OFI_START, row + MTF_START,
                     descriptions[i].portfolio, descriptions[i].plan_isv, aux_dir_prob[i],
                     forecasts[i]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    experience_state_gather(float* __restrict__ states,                  // [envs, STATE_DIM]
                            const Account* accounts,                     // [envs]
                            Nullable<const float> aux_dir_prob_per_env,  // [envs]; null means 0.5
                            const Bar* __restrict__ bars,                // [n]
                            const float* __restrict__ features,          // [n, FEATURE_DIM]
                            const float* __restrict__ scaler,  // [2, FEATURE_DIM]: mean, scale
                            const Rules* __restrict__ rules,   // [instruments]
                            Nullable<const float> forecast,    // [n, FORECAST_DIM]; null means 0
                            int envs) {
  gather<false>(states, accounts, aux_dir_prob_per_env, bars, features, scaler, rules, forecast,
                envs);
}
EXPORT_KERNEL(experience_state_gather);

// The same for the lanes of a backtest. A lane that has ended gets zeros.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    backtest_state_gather(float* __restrict__ states, const Account* accounts,
                          Nullable<const float> aux_dir_prob_per_env, const Bar* __restrict__ bars,
                          const float* __restrict__ features, const float* __restrict__ scaler,
                          const Rules* __restrict__ rules, Nullable<const float> forecast,
                          int lanes) {
  gather<true>(states, accounts, aux_dir_prob_per_env, bars, features, scaler, rules, forecast,
               lanes);
}
EXPORT_KERNEL(backtest_state_gather);
