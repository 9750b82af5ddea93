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

// Four adjacent features. One that is not known counts as average.
__device__ inline float4 scale_features(float4 x, float4 mean, float4 scale) {
  const auto scaled = [](float x, float mean, float scale) {
    const float score = __fdividef((isnan(x) ? mean : x) - mean, scale);
    return fminf(fmaxf(score, -FEATURE_LIMIT), FEATURE_LIMIT);
  };
  return {scaled(x.x, mean.x, scale.x), scaled(x.y, mean.y, scale.y), scaled(x.z, mean.z, scale.z),
          scaled(x.w, mean.w, scale.w)};
}

// Starts to bring a line from the card's memory. An address past the end does no harm.
__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// A warp's own shared memory, for the parts of its states.
template <int Rows>
class StateParts {
 public:
  // All but slot 121. Lane i brings row i's account. Spare rows repeat the last, so that no branch
  // keeps the loads from going out together.
  __device__ void read(const Account& account, const World& world) {
    const auto* scaler = reinterpret_cast<const float4*>(world.scaler);
    const int word = min(lane(), WORDS - 1);
    const float4* features[Rows];
    float4 raw[Rows];
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      const int64_t bar = __shfl_sync(ALL_LANES, account.bar, i);
      features[i] = reinterpret_cast<const float4*>(world.features) + bar * WORDS + word;
      raw[i] = *features[i];
    }
    const float4 mean = scaler[word], scale = scaler[WORDS + word];

    if (lane() < Rows) {
      Row& row = rows_[lane()];
      const Bar* bar = world.bars + account.bar;
      float forecast[FORECAST_DIM] = {};
      for (int k = 0; k < FORECAST_DIM && world.forecast; ++k)
        forecast[k] = world.forecast[int64_t{account.bar} * FORECAST_DIM + k];
      row.description = describe_account(account, *bar, world.rules[account.instrument]);
      for (int k = 0; k < FORECAST_DIM; ++k) row.forecast[k] = forecast[k];
      row.has_ended = account.bars_left == 0;
    }
#pragma unroll
    for (int i = 0; i < Rows; ++i)
      if (lane() < WORDS) rows_[i].scaled[word] = scale_features(raw[i], mean, scale);
    // The next step will most likely want the next bar.
#pragma unroll
    for (int i = 0; i < Rows; ++i) prefetch(features[i] + WORDS);
    prefetch(world.bars + account.bar + 2);
  }

  // Lane i brings what row i's slot 121 is to show. That completes the parts.
  __device__ void show(float aux_dir_prob) {
    if (lane() < Rows) rows_[lane()].aux_dir_prob = aux_dir_prob;
    __syncwarp();
  }

  // Writes the first `count`, if any.
  template <bool LanesEnd>
  __device__ void write(int count, float* states) const {
#pragma unroll 4
    for (int i = 0; i < Rows && i < count; ++i)
      rows_[i].template write<LanesEnd>(states + i * STATE_DIM);
  }

 private:
  static constexpr int WORDS = FEATURE_DIM / 4;

  struct Row {
    float4 scaled[WORDS];
    Description description;
    float aux_dir_prob, forecast[FORECAST_DIM];
    bool has_ended;

    // If lanes can end, one that has gets zeros.
    template <bool LanesEnd>
    __device__ void write(float* out) const {
      const float* features = &scaled->x;
      if (LanesEnd && has_ended)
        reinterpret_cast<float4*>(out)[lane()] = {};
      else
        assemble_state(out, features + MARKET_START, features + OFI_START, features + MTF_START,
                       description.portfolio, description.plan_isv, aux_dir_prob, forecast);
    }
  };
  Row rows_[Rows];
};

// The row that this lane brings, of a warp's from `first`. Spare lanes repeat the last.
template <int Rows>
__device__ inline int own_row(int first, int rows) {
  return min(first + min(lane(), Rows - 1), rows - 1);
}
