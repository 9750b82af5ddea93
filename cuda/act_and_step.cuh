// One step of one training environment: label the state, act, trade the next bar.
#pragma once

#include "handover.cuh"
#include "random.cuh"
#include "simulator.cuh"

// What will happen to the open trade's plan, if that is still ahead and inside the window.
__device__ inline int8_t outcome_label(const Account& account, const int8_t* outcome,
                                       const int* outcome_bar, int last_bar) {
  const int64_t plan = 2 * int64_t{account.entry_bar} + (account.position > 0);
  const int when = outcome_bar[plan];
  const int8_t label = outcome[plan];
  return account.position != 0 && account.bar < when && when <= last_bar ? label : MASKED;
}

// What an order is expected to earn, less what the best would. No action changes the best, so
// taking it off changes no choice, and it keeps Q-values small enough to tell close ones apart.
__device__ inline double shortfall(const Rules& rules, double order, double expected) {
  double best = order * expected;
  for (int a = 0; a < rules.actions; ++a) best = fmax(best, rules.positions[a] * expected);
  return order * expected - best;
}

// A flat account, at any bar from which a whole episode fits its instrument's span.
__device__ inline Account new_episode(const Span* spans, int instruments, uint32_t word) {
  const int start = below(word, spans[instruments - 1].starts);
  int low = 0;
  for (int high = instruments - 1; low < high;) {
    const int middle = (low + high) / 2;
    if (start < spans[middle].starts)
      high = middle;
    else
      low = middle + 1;
  }
  return {.bar = spans[low].last_start - (spans[low].starts - 1 - start), .instrument = low};
}

struct Prelude {
  float forecast;
  int explored;    // the action drawn at random, or -1 to take the greedy one
  uint32_t start;  // picks the next episode, if this step `is_reset`
  bool is_reset;
};

struct Environments {
  int8_t* actions;  // [steps, envs]
  float* rewards;   // [steps, envs]
  int8_t* labels;   // [NUM_AUX_HEADS, steps, envs]
  const Job* job;
  const Span* spans;       // [instruments]
  const int8_t* next_bar;  // [n]
  const int8_t* regime;    // [n]
  const int8_t* outcome;   // [n, 2], by entry bar and side
  const int* outcome_bar;  // [n, 2]
  const float* expected;   // [n]; null pays what the market did
  int instruments, envs, steps, episode_steps;

  // Where a step's states belong in a replay ring that has room for a whole number of rollouts.
  __device__ float* in_ring(float* states, int capacity, int step) const {
    return states + (job->steps % capacity + step) * envs * STATE_DIM;
  }

  // All of a step that needs no Q-values, and so can be done while the network is at work.
  __device__ Prelude begin(const Account& account, int env, int step, const Rules* rules) const {
    const int64_t now = job->steps + step;
    const auto [explore, choice, start, unused] = draw(*job, DRAW_STEP, now, env);
    const bool is_reset = now % (episode_steps + 1) == episode_steps;
    const bool explores = uniform(explore) < float(job->epsilon);
    const Prelude prelude{.forecast = expected ? expected[account.bar] : 0,
                          .explored = explores ? int(below(choice, rules->actions)) : -1,
                          .start = start,
                          .is_reset = is_reset};

    // Every store comes last, or loads would have to wait for it.
    int8_t known[NUM_AUX_HEADS];
    known[NEXT_BAR_HEAD] = next_bar[account.bar], known[REGIME_HEAD] = regime[account.bar];
    known[TRADE_OUTCOME_HEAD] =
        outcome_label(account, outcome, outcome_bar, spans[account.instrument].last_bar);
    for (int head = 0; head < NUM_AUX_HEADS; ++head)
      labels[(int64_t{head} * steps + step) * envs + env] = is_reset ? MASKED : known[head];
    return prelude;
  }

  // `q` is this environment's [NUM_MEMBERS, A].
  __device__ Handover advance(Account& account, const Prelude& prelude, const float* q, int env,
                              int step, const Bar* bars, const Rules* rules) const {
    const int64_t row = int64_t{step} * envs + env;
    if (prelude.is_reset) {
      actions[row] = 0;
      rewards[row] = 0;
      account = new_episode(spans, instruments, prelude.start);
      return {.is_new_episode = true};
    }

    rules += account.instrument;
    const Greedy greedy(q, rules->actions);
    const int action = prelude.explored < 0 ? greedy.action : prelude.explored;

    const Bar& decided = bars[account.bar];
    Simulator simulator(account, bars, *rules, nullptr);
    double earned = simulator.step(rules->positions[action]);
    if (rules->per_trade) earned = in_sigmas(simulator.realised, decided);
    if (expected) {
      const double costs = in_sigmas(simulator.costs, decided);
      earned = job->reward_scale * (shortfall(*rules, simulator.allowed, prelude.forecast) - costs);
    }
    rewards[row] = earned - job->hurdle * fabs(simulator.allowed);
    actions[row] = action;
    return {};
  }
};

// A kernel's parameters for them. Launches check each one, so they cannot come as a struct.
#define ENVIRONMENTS_PARAMETERS                                                                 \
  Account *accounts, float *prev_aux_dir_prob, int8_t *actions, float *rewards, int8_t *labels, \
      const Job *job, const Span *spans, const int8_t *__restrict__ next_bar,                   \
      const int8_t *__restrict__ regime, const int8_t *__restrict__ outcome,                    \
      const int *__restrict__ outcome_bar, Nullable<const float> expected, int instruments,     \
      int envs, int steps, int episode_steps
#define ENVIRONMENTS                                                                        \
  Environments {                                                                            \
    actions, rewards, labels, job, spans, next_bar, regime, outcome, outcome_bar, expected, \
        instruments, envs, steps, episode_steps                                             \
  }
