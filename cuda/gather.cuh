// How a warp assembles the 128-slot states of a few accounts. `docs/reference/state.md` describes
// the slots.
#pragma once

#include "simulator.cuh"
#include "state_layout.cuh"

// What an account trades in and sees.
struct World {
  const Bar* bars;        // [n]
  const float* features;  // [n, FEATURE_DIM]
  const float* scaler;    // [2, FEATURE_DIM]: mean, scale
  const Rules* rules;     // [instruments]
  const float* forecast;  // [n, FORECAST_DIM]; null means 0
};

struct Description {
  float portfolio[PORTFOLIO_DIM];
  float plan_isv[PLAN_ISV_DIM];
};

// Prices are subtracted in float64. What is left is a ratio, for which float32 will do.
__device__ inline Description describe_account(const Account& a, const Bar& bar,
                                               const Rules& rules) {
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
__device__ inline float4 scale_features(const float* features, const float* scaler, int64_t bar,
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

// A warp's own shared memory, for the parts of its states.
template <int Rows>
struct StateParts {
  static constexpr int WORDS = FEATURE_DIM / 4;
  float4 scaled[Rows][WORDS];
  Description descriptions[Rows];
  float aux_dir_prob[Rows], forecasts[Rows][FORECAST_DIM];

  // Of the accounts from `first` on. If lanes can end, one that has gets zeros.
  template <bool LanesEnd>
  __device__ void gather(float* states, const Account* accounts, const float* aux_dir_prob_per_env,
                         const World& world, int first, int all) {
    const int count = min(Rows, all - first);
    if (count <= 0) return;
    accounts += first;

    // Spare rows repeat the last, so that no branch keeps the loads from going out together.
    if (lane() < WORDS) {
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        const int bar = accounts[min(i, count - 1)].bar;
        scaled[i][lane()] = scale_features(world.features, world.scaler, bar, 4 * lane());
      }
    }
    if (const int i = lane(); i < count) {
      const Account& a = accounts[i];
      aux_dir_prob[i] =
          aux_dir_prob_per_env ? aux_dir_prob_per_env[first + i] : float(NEUTRAL_PROB);
      for (int k = 0; k < FORECAST_DIM; ++k)
        forecasts[i][k] = world.forecast ? world.forecast[int64_t{a.bar} * FORECAST_DIM + k] : 0;
      descriptions[i] = describe_account(a, world.bars[a.bar], world.rules[a.instrument]);
    }
    __syncwarp();

    for (int i = 0; i < count; ++i) {
      float* out = states + int64_t{first + i} * STATE_DIM;
      const float* row = reinterpret_cast<const float*>(scaled[i]);
      if (LanesEnd && accounts[i].bars_left == 0)
        reinterpret_cast<float4*>(out)[lane()] = {};
      else
        assemble_state(out, row + MARKET_START, row + OFI_START, row + MTF_START,
                       descriptions[i].portfolio, descriptions[i].plan_isv, aux_dir_prob[i],
                       forecasts[i]);
    }
  }
};
