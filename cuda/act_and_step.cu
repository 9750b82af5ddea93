// One step of every training environment, a thread each: label the state, act, trade the next bar.
#include "early_start.cuh"
#include "random.cuh"
#include "signature.cuh"
#include "simulator.cuh"
#include "threads.cuh"

// What will happen to the open trade's plan, if that is still ahead and inside the window.
__device__ int8_t outcome_label(const Account& account, const int8_t* outcome,
                                const int* outcome_bar, int last_bar) {
  const int64_t plan = 2 * int64_t{account.entry_bar} + (account.position > 0);
  const int when = outcome_bar[plan];
  const int8_t label = outcome[plan];
  return account.position != 0 && account.bar < when && when <= last_bar ? label : MASKED;
}

// What an order is expected to earn, less what the best would. No action changes the best, so taking
// it off changes no choice, and it keeps Q-values small enough to tell close ones apart.
__device__ double shortfall(const Rules& rules, double order, double expected) {
  double best = order * expected;
  for (int a = 0; a < rules.actions; ++a) best = fmax(best, rules.positions[a] * expected);
  return order * expected - best;
}

// A flat account, at any bar from which a whole episode fits its instrument's span.
__device__ Account new_episode(const Span* spans, int instruments, uint32_t word) {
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

extern "C" __global__ void __launch_bounds__(SIMULATOR_THREADS, 1)
    act_and_step(Account* __restrict__ accounts,         // [envs]
                 float* __restrict__ prev_aux_dir_prob,  // [envs]
                 int8_t* __restrict__ actions,           // [steps, envs]
                 float* __restrict__ rewards,            // [steps, envs]
                 int8_t* __restrict__ labels,            // [NUM_AUX_HEADS, steps, envs]
                 const float* q,                         // [envs, NUM_MEMBERS, A]
                 const Bar* __restrict__ bars,           // [n]
                 const Rules* __restrict__ rules,        // [instruments]
                 const Job* __restrict__ job,
                 const Span* __restrict__ spans,       // [instruments]
                 const int8_t* __restrict__ next_bar,  // [n]
                 const int8_t* __restrict__ regime,    // [n]
                 const int8_t* __restrict__ outcome,   // [n, 2], by entry bar and side
                 const int* __restrict__ outcome_bar,  // [n, 2]
                 Nullable<const float> expected,       // [n]; null pays what the market did
                 int instruments, int envs, int step, int steps, float epsilon, int episode_steps) {
  const int env = thread_in_grid();
  if (env >= envs) return;
  Account account = load_past_l1(accounts + env);
  const int64_t now = job->steps + step, row = int64_t{step} * envs + env;
  const auto label = [&](int64_t head) -> int8_t& { return labels[head * steps * envs + row]; };
  const auto [explore, choice, start, unused] = draw(*job, DRAW_STEP, now, env);

  if (now % (episode_steps + 1) == episode_steps) {
    wait_for_previous();
    actions[row] = 0;
    rewards[row] = 0;
    for (int head = 0; head < NUM_AUX_HEADS; ++head) label(head) = MASKED;
    accounts[env] = new_episode(spans, instruments, start);
    prev_aux_dir_prob[env] = NEUTRAL_PROB;
    return;
  }

  rules += account.instrument;
  const int last_bar = spans[account.instrument].last_bar;
  label(NEXT_BAR_HEAD) = next_bar[account.bar];
  label(REGIME_HEAD) = regime[account.bar];
  label(TRADE_OUTCOME_HEAD) = outcome_label(account, outcome, outcome_bar, last_bar);
  const double forecast = expected ? expected[account.bar] : 0;

  wait_for_previous(q);
  let_next_start();
  const Greedy greedy(q + env * NUM_MEMBERS * rules->actions, rules->actions);
  const int action = uniform(explore) < epsilon ? below(choice, rules->actions) : greedy.action;
  actions[row] = action;

  const Bar& decided = bars[account.bar];
  Simulator simulator(account, bars, *rules, nullptr);
  double earned = simulator.step(rules->positions[action]);
  if (rules->per_trade) earned = in_sigmas(simulator.realised, decided);
  if (expected) {
    const double costs = in_sigmas(simulator.costs, decided);
    earned = job->reward_scale * (shortfall(*rules, simulator.allowed, forecast) - costs);
  }
  rewards[row] = earned - job->hurdle * fabs(simulator.allowed);
  accounts[env] = account;
}
EXPORT_KERNEL(act_and_step);
